#include "layers/rewrites.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

namespace lockstep {
namespace {

template <class AnyOp>
AnyOp* last_of(std::vector<Instruction>& list, std::size_t back = 1) {
  return list.size() < back ? nullptr : std::get_if<AnyOp>(&list[list.size() - back].op);
}

std::vector<int> count_readers(const Program& program) {
  std::vector<int> readers(program.buffers.size());
  for (const Instruction& instruction : program.instructions) {
    for (const View& view : instruction.access().reads) ++readers[view.buffer];
  }
  return readers;
}

Instruction once(const Op& op, const std::string& owner) {
  return {.op = op, .owner = owner, .once = true};
}

}  // namespace

void join_moments(Program& program) {
  // A library sums every row, so those that pad the batch must be zeros.
  std::set<int> zero_padded;
  std::vector<Instruction> result;
  for (const Instruction& instruction : program.instructions) {
    if (const auto* affine = std::get_if<ChannelAffine>(&instruction.op)) {
      zero_padded.insert(affine->y.buffer);
    }
    const auto* sums = std::get_if<ChannelSums>(&instruction.op);
    const auto* conv = last_of<ConvForward>(result);
    if (sums != nullptr && conv != nullptr && sums->x.buffer == conv->y.buffer && !conv->bias &&
        !conv->relu && zero_padded.contains(conv->x.buffer)) {
      result.back().op = ConvMoments{*conv, *sums};
    } else {
      result.push_back(instruction);
    }
  }
  program.instructions = std::move(result);
}

void work_on_pooled_gradients(Program& program) {
  const std::vector<int> readers = count_readers(program);
  std::map<int, PoolForward> by_cells;
  std::vector<Instruction>& list = program.instructions;
  for (std::size_t i = 0; i + 1 < list.size(); ++i) {
    if (const auto* forward = std::get_if<PoolForward>(&list[i].op)) {
      by_cells[forward->cells.buffer] = *forward;
    }
    auto* pool = std::get_if<PoolBackward>(&list[i].op);
    if (pool == nullptr || pool->pool.kind != Pooling::Kind::max) continue;
    const PoolForward& forward = by_cells.at(pool->cells.buffer);
    auto* relu = std::get_if<ActivateBackward>(&list[i + 1].op);
    if (relu != nullptr && relu->activation.kind == Activation::Kind::relu &&
        relu->activation.plain() && relu->dy.buffer == pool->dx.buffer &&
        readers[pool->dx.buffer] == 1 && relu->kept.buffer == forward.x.buffer) {
      pool->dx = std::exchange(relu->dx, program.transient(pool->dy.count(), pool->dy.type));
      relu->dy = std::exchange(pool->dy, relu->dx);
      relu->kept = forward.y;
      std::swap(list[i], list[i + 1]);
    }
    auto* sum = std::get_if<ColumnSum>(&list[i + 1].op);
    if (sum != nullptr && sum->x.buffer == pool->dx.buffer &&
        sum->columns() == pool->pool.channels) {
      sum->x = pool->dy;
    }
  }
}

void join_pooled_weights(Program& program) {
  const std::vector<int> readers = count_readers(program);
  std::vector<Instruction>& list = program.instructions;
  for (auto at = list.begin(); at != list.end(); ++at) {
    const auto* conv = std::get_if<ConvBackwardWeights>(&at->op);
    // With more channels, it pays to copy the windows out first.
    if (conv == nullptr || readers[conv->dy.buffer] != 1 || !conv->conv.plain() ||
        conv->conv.in_channels >= 16 || conv->conv.dy_density > 1.0 / 3) {
      continue;
    }
    const auto source = std::find_if(list.begin(), at, [&](const Instruction& earlier) {
      const auto* pool = std::get_if<PoolBackward>(&earlier.op);
      return pool != nullptr && pool->cells && pool->dx.buffer == conv->dy.buffer &&
             pool->pool.channels == conv->conv.out_channels;
    });
    if (source == at) continue;
    const PoolBackward pool = std::get<PoolBackward>(source->op);
    at->op = PooledConvWeights{conv->conv, pool.pool, conv->x, pool.dy, pool.cells, conv->dweight};
    const auto place = at - list.begin() - 1;
    list.erase(source);
    at = list.begin() + place;
  }
}

void fold_norms(Program& program) {
  const std::vector<int> readers = count_readers(program);
  std::vector<Instruction> result;
  for (const Instruction& instruction : program.instructions) {
    const auto* affine = std::get_if<ChannelAffine>(&instruction.op);
    const auto* factors = last_of<NormFactors>(result);
    const auto* conv = last_of<ConvForward>(result, 2);
    if (affine == nullptr || factors == nullptr || conv == nullptr || conv->relu ||
        conv->residual || conv->conv.out_channels != affine->layout.channels ||
        affine->x.buffer != conv->y.buffer || readers[conv->y.buffer] != 1 ||
        !program.buffers[conv->weight.buffer].persistent) {
      result.push_back(instruction);
      continue;
    }
    const FoldNorm fold{conv->weight,
                        conv->bias,
                        affine->center,
                        affine->scale,
                        affine->shift,
                        program.transient(conv->weight.bytes),
                        program.transient(affine->scale.bytes)};
    const ConvForward folded{conv->conv,       affine->relu, conv->x,         fold.folded_weight,
                             fold.folded_bias, affine->y,    affine->residual};
    const std::string owner = result[result.size() - 2].owner;
    result[result.size() - 2] = once(*factors, instruction.owner);
    result.back() = once(fold, instruction.owner);
    result.push_back({folded, Lane::compute, owner});
  }
  program.instructions = std::move(result);
}

void pack_weights(Program& program, Backend& backend) {
  std::set<int> changing;
  std::vector<Instruction> result;
  for (Instruction instruction : program.instructions) {
    auto* conv = std::get_if<ConvForward>(&instruction.op);
    if (conv != nullptr && !changing.contains(conv->weight.buffer)) {
      if (const std::size_t bytes = backend.packed_bytes(*conv)) {
        conv->packed = program.transient(bytes);
        result.push_back(once(PackWeights{*conv}, instruction.owner));
      }
    }
    for (const View& view : instruction.access().writes) {
      if (!instruction.once) changing.insert(view.buffer);
    }
    result.push_back(instruction);
  }
  program.instructions = std::move(result);
}

}  // namespace lockstep
