#include "runtime/cuda/products.h"

#include <fmt/format.h>

#include "runtime/cuda/kernels.h"
#include "runtime/cuda/library_types.h"

namespace lockstep::cuda {
namespace {

// How far down a library's list to look. A fused engine is compiled when it is tried.
constexpr int plain_choices = 8;
constexpr int fused_choices = 3;

template <class Prepare>
void offer(Alternatives& all, const char* kind, int count, bool Optimizations::* needs,
           const Prepare& prepare) {
  for (int choice = 0; choice < count; ++choice) {
    all.candidates.push_back(
        {fmt::format("{} {}", kind, choice), needs, [=] { return prepare(choice); }});
  }
}

std::string key_of(const MatMul& op) {
  return fmt::format("matmul {} {} {} {:d}{:d}{:d}{:d}{:d} type {}", op.m, op.n, op.k,
                     op.transpose_a, op.transpose_b, op.relu, static_cast<bool>(op.bias), op.tf32,
                     static_cast<int>(op.type()));
}

std::string key_of(const ConvForward& op) { return fused_task(op).key(); }

template <class Backward>
std::string key_of(const Backward& op) {
  return conv_task(op).key();
}

}  // namespace

template <class AnyOp>
Kernel Products::prepare_choice(const AnyOp& op, cudaStream_t stream, int choice) const {
  if constexpr (std::is_same_v<AnyOp, MatMul>) {
    return cublas_.prepare(op, stream, std::max(choice, 0));
  } else if constexpr (std::is_same_v<AnyOp, ConvMoments>) {
    return in_sequence({prepare(op.conv, stream), prepare(op.sums, stream)});
  } else if constexpr (std::is_same_v<AnyOp, ConvForward>) {
    return in_sequence(
        {cudnn_.prepare(conv_task(op), stream, choice), prepare_own_kernels(op, stream)});
  } else if constexpr (requires { conv_task(op); }) {
    return cudnn_.prepare(conv_task(op), stream, choice);
  } else {
    return prepare_own_kernels(op, stream);
  }
}

Kernel Products::prepare(const Op& op, cudaStream_t stream) const {
  const auto plainly = [&](const auto& any) {
    return this->prepare_choice(any, stream, Cudnn::first_that_builds);
  };
  return std::visit([&](const auto& any) { return with_library_types(any, plainly); }, op);
}

Kernel Products::fuse_moments(const ConvMoments& op, cudaStream_t stream, int engine) const {
  ConvTask task = conv_task(op.conv);
  task.moments = {View::converted, 0, op.sums.sums.count() * sizeof(float)};
  // The sum of a single row only widens it.
  return with_copies(round_up(task.moments.bytes, alignment),
                     {cudnn_.prepare(task, stream, engine),
                      prepare_own_kernels(ColumnSum{task.moments, op.sums.sums}, stream)});
}

template <class AnyOp>
Alternatives Products::alternatives_of(const AnyOp& op, cudaStream_t stream) const {
  Alternatives all;
  if constexpr (std::is_same_v<AnyOp, ConvMoments>) {
    all = alternatives_of(op.conv, stream);
    all.problem += " with moments";
    for (Candidate& candidate : all.candidates) {
      candidate.prepare = [=, this, conv = candidate.prepare] {
        return in_sequence({conv(), prepare(op.sums, stream)});
      };
    }
    if (op.conv.x.type == DataType::float16 && op.conv.weight.type == DataType::float16) {
      offer(all, "fused", fused_choices, &Optimizations::conv_moments,
            [=, this](int engine) { return fuse_moments(op, stream, engine); });
    }
  } else if constexpr (requires { op.type(); }) {
    all.problem = key_of(op);
    offer(all, "choice", plain_choices, &Optimizations::autotune, [=, this](int choice) {
      return with_library_types(
          op, [&](const auto& any) { return this->prepare_choice(any, stream, choice); });
    });
  }
  if constexpr (std::is_same_v<AnyOp, ConvForward>) {
    if (!op.bias || op.residual) return all;
    offer(all, "fused", fused_choices, &Optimizations::epilogue, [=, this](int engine) {
      return with_library_types(op, [&]<class Part>(const Part& part) {
        if constexpr (std::is_same_v<Part, ConvForward>) {
          return cudnn_.prepare(fused_task(part), stream, engine);
        } else {
          return prepare_own_kernels(part, stream);
        }
      });
    });
  }
  return all;
}

Alternatives Products::alternatives(const Op& op, cudaStream_t stream) const {
  return std::visit([&](const auto& any) { return this->alternatives_of(any, stream); }, op);
}

}  // namespace lockstep::cuda
