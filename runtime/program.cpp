#include "runtime/program.h"

#include <utility>

namespace lockstep {

Access Instruction::access() const {
  Access access = std::visit([](const auto& any) { return any.access(); }, op);
  const auto absent = [](const View& view) { return !view; };
  std::erase_if(access.reads, absent);
  std::erase_if(access.writes, absent);
  return access;
}

std::string Instruction::label() const {
  const std::string name(std::visit([](const auto& any) { return any.name; }, op));
  return owner.empty() ? name : owner + " " + name;
}

View Program::add(Buffer buffer, DataType type) {
  buffers.push_back(std::move(buffer));
  return {static_cast<int>(buffers.size()) - 1, 0, buffers.back().bytes, type};
}

}  // namespace lockstep
