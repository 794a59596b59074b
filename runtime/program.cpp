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

double Instruction::flops() const {
  const auto multiply_adds = []<class AnyOp>(const AnyOp& any) -> double {
    if constexpr (std::is_same_v<AnyOp, MatMul>) {
      return static_cast<double>(any.m * any.n) * static_cast<double>(any.k);
    } else if constexpr (std::is_same_v<AnyOp, ConvMoments>) {
      return any.conv.conv.multiply_adds();
    } else if constexpr (requires { any.conv; }) {
      return any.conv.multiply_adds();
    } else {
      return 0;
    }
  };
  return 2 * std::visit(multiply_adds, op);
}

View Program::add(Buffer buffer, DataType type) {
  buffers.push_back(std::move(buffer));
  return {static_cast<int>(buffers.size()) - 1, 0, buffers.back().bytes, type};
}

}  // namespace lockstep
