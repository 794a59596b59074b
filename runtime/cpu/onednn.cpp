#include "runtime/cpu/onednn.h"

#include <algorithm>
#include <memory>
#include <utility>

namespace lockstep::cpu {
namespace {

/// A primitive with its memory. It uses the C interface, where the C++ one allocates on each run.
class Call {
 public:
  Call(const dnnl::primitive_desc_base& description, std::byte* scratch)
      : primitive_(description.get()) {
    add(DNNL_ARG_SCRATCHPAD, {description.scratchpad_desc(), engine(), scratch});
  }

  void add(int role, const dnnl::memory& memory) {
    memories_.push_back(memory);
    arguments_.push_back({role, memory.get()});
  }

  void run(const dnnl::stream& stream) const {
    dnnl::error::wrap_c_api(
        dnnl_primitive_execute(primitive_.get(), stream.get(), static_cast<int>(arguments_.size()),
                               arguments_.data()),
        "oneDNN could not run a primitive");
  }

 private:
  dnnl::primitive primitive_;
  std::vector<dnnl::memory> memories_;
  std::vector<dnnl_exec_arg_t> arguments_;
};

bool has(dnnl::cpu_isa instructions) {
  const auto wanted = static_cast<unsigned>(instructions);
  return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & wanted) == wanted;
}

dnnl::reorder::primitive_desc conversion(const Operand& operand) {
  const auto& from = operand.output ? operand.wanted : operand.stored;
  const auto& to = operand.output ? operand.stored : operand.wanted;
  return {engine(), from, engine(), to, attributes()};
}

}  // namespace

const dnnl::engine& engine() {
  static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  return cpu;
}

dnnl::memory::data_type type_of(DataType type) {
  using Type = dnnl::memory::data_type;
  if (type == DataType::bfloat16) return Type::bf16;
  return type == DataType::float16 ? Type::f16 : Type::f32;
}

bool multiplies(DataType type) {
  // fp16 is for GPUs. The few processors that have it are as fast in bf16.
  if (type != DataType::bfloat16) return type == DataType::float32;
  return has(dnnl::cpu_isa::avx512_core_bf16);
}

bool has_avx512() { return has(dnnl::cpu_isa::avx512_core); }

double library_speedup(DataType type) {
  if (type == DataType::float32 || !multiplies(type)) return 1;
  return has(dnnl::cpu_isa::avx512_core_amx) ? 8 : 2;
}

dnnl::primitive_attr attributes(bool relu, const dnnl::memory::desc& residual) {
  dnnl::primitive_attr result;
  result.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  result.set_fpmath_mode(dnnl::fpmath_mode::strict);
  result.set_deterministic(true);
  dnnl::post_ops after;
  if (!residual.is_zero()) after.append_binary(dnnl::algorithm::binary_add, residual);
  if (relu) after.append_eltwise(dnnl::algorithm::eltwise_relu, 0, 0);
  result.set_post_ops(after);
  return result;
}

Kernel primitive_kernel(const dnnl::primitive_desc_base& primitive, std::vector<Operand> operands) {
  std::erase_if(operands, [](const Operand& operand) { return !operand.view; });
  // The workspace holds the converted operands, then scratch memory that the calls use in turn.
  std::size_t converted_bytes = 0;
  std::size_t scratch_bytes = primitive.scratchpad_desc().get_size();
  for (const Operand& operand : operands) {
    if (operand.wanted == operand.stored) continue;
    converted_bytes += round_up(operand.wanted.get_size(), alignment);
    scratch_bytes = std::max(scratch_bytes, conversion(operand).scratchpad_desc().get_size());
  }

  const auto bind = [=](const Addresses& at) -> Launch {
    std::byte* next = at.workspace;
    std::byte* scratch = at.workspace + converted_bytes;
    Call main(primitive, scratch);
    std::vector<Call> calls;
    std::vector<Call> afterwards;
    for (const Operand& operand : operands) {
      const dnnl::memory stored(operand.stored, engine(), at.of(operand.view));
      if (operand.wanted == operand.stored) {
        main.add(operand.role, stored);
        continue;
      }
      const dnnl::memory wanted(operand.wanted, engine(), next);
      next += round_up(operand.wanted.get_size(), alignment);
      main.add(operand.role, wanted);
      Call& convert =
          (operand.output ? afterwards : calls).emplace_back(conversion(operand), scratch);
      convert.add(DNNL_ARG_FROM, operand.output ? wanted : stored);
      convert.add(DNNL_ARG_TO, operand.output ? stored : wanted);
    }
    calls.push_back(std::move(main));
    calls.insert(calls.end(), afterwards.begin(), afterwards.end());
    return [calls, stream = dnnl::stream(engine())] {
      for (const Call& call : calls) call.run(stream);
    };
  };
  return {converted_bytes + scratch_bytes, bind};
}

}  // namespace lockstep::cpu
