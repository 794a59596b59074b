#include "train/updates.h"

#include <algorithm>
#include <array>
#include <ranges>

namespace lockstep {
namespace {

SolverRule rule_of(const SolverConfig& solver, Precision precision) {
  return {
      .kind = solver.type,
      .momentum = static_cast<float>(solver.largest_momentum()),
      .nesterov = solver.nesterov,
      .beta1 = solver.betas[0],
      .beta2 = solver.type == SolverRule::Kind::rmsprop || solver.type == SolverRule::Kind::adadelta
                   ? solver.alpha
                   : solver.betas[1],
      .epsilon = static_cast<float>(solver.eps),
      .trust_coefficient = static_cast<float>(solver.trust_coefficient),
      .clip_norm = static_cast<float>(solver.clip_norm),
      .average_decay = solver.ema,
      .scales_loss = precision == Precision::fp16,
      .rate_in_momentum = solver.rate_in_momentum,
      .epsilon_before_correction = solver.eps_before_correction,
      .l1_decay = solver.regularization == SolverConfig::Regularization::l1,
      .shrink = static_cast<float>(solver.etas[0]),
      .growth = static_cast<float>(solver.etas[1]),
      .least_step = static_cast<float>(solver.step_sizes[0]),
      .largest_step = static_cast<float>(solver.step_sizes[1])};
}

TensorRule rule_of(const SolverConfig& solver, const Node& node, const Parameter& parameter) {
  if (parameter.statistic())
    return {{}, static_cast<float>(parameter.momentum), 0, true, false, 0, parameter.debiased};
  double rate = 1;
  double decay = 1;
  double momentum = solver.momentum;
  for (const ParameterGroup& group : solver.parameters) {
    if (!group.holds(node, parameter)) continue;
    if (group.lr_mult >= 0) rate = group.lr_mult;
    if (group.decay_mult >= 0) decay = group.decay_mult;
    if (group.momentum >= 0) momentum = group.momentum;
  }
  return {{},    static_cast<float>(rate),  static_cast<float>(decay * solver.weight_decay),
          false, parameter.dims.size() > 1, static_cast<float>(momentum)};
}

/// In the order of the arena.
struct Tables {
  Tables(const Graph& graph, const SolverConfig& solver) {
    for (const Node& node : std::views::reverse(graph.nodes())) {
      if (node.frozen) continue;
      for (const Parameter& parameter : node.parameters)
        add(rule_of(solver, node, parameter), parameter);
    }
  }

  void add(TensorRule rule, const Parameter& parameter) {
    rule.pieces.begin = std::ssize(pieces);
    for (Index done = 0; done < parameter.size(); done += Piece::most) {
      pieces.push_back({parameter.offset + done,
                        static_cast<int>(std::min<Index>(Piece::most, parameter.size() - done)),
                        static_cast<int>(tensors.size())});
    }
    rule.pieces.end = std::ssize(pieces);
    tensors.push_back(rule);
  }

  View pieces_in(const View& all, Range floats) const {
    const auto place = [this](Index offset) {
      return std::ranges::lower_bound(pieces, offset, {}, &Piece::begin) - pieces.begin();
    };
    return all.slice(place(floats.begin) * sizeof(Piece),
                     (place(floats.end) - place(floats.begin)) * sizeof(Piece));
  }

  std::vector<TensorRule> tensors;
  std::vector<Piece> pieces;
};

/// For each bucket, how many instructions come before nothing more uses its weights or gradients,
/// nor those of the buckets before it.
std::vector<std::size_t> places_of_updates(const Network& network) {
  std::vector<std::size_t> places(network.buckets.size());
  for (std::size_t place = 1; const Instruction& instruction : network.program.instructions) {
    Access access = instruction.access();
    access.reads.insert(access.reads.end(), access.writes.begin(), access.writes.end());
    for (const View& view : access.reads) {
      const std::array arenas{network.weights.buffer, network.weight_copy.buffer,
                              network.gradients.buffer};
      if (!std::ranges::contains(arenas, view.buffer)) continue;
      const auto first = static_cast<Index>(view.offset / size_of(view.type));
      const auto bucket = std::ranges::upper_bound(network.buckets, first, {}, &Range::end);
      std::fill(places.begin() + (bucket - network.buckets.begin()), places.end(), place);
    }
    ++place;
  }
  return places;
}

}  // namespace

SolverViews add_updates(Network& network, const Graph& graph, const SolverConfig& solver,
                        Precision precision) {
  SolverViews views{network.weights, {}};
  if (network.buckets.empty()) return views;
  Program& program = network.program;
  const Tables tables(graph, solver);
  const SolverRule rule = rule_of(solver, precision);
  const auto arena = [&](bool needed) {
    return needed ? program.persistent(network.weights.bytes) : View{};
  };
  Update update{rule,
                {0, network.buckets.back().end},
                network.state,
                network.solver,
                program.constant(tables.tensors),
                program.constant(tables.pieces),
                network.gradients,
                arena(rule.has_first_moment()),
                arena(rule.has_second_moment()),
                network.weights,
                arena(solver.ema > 0)};
  update.copy = network.weight_copy;
  if (update.first) views.arenas["first moment"] = update.first;
  if (update.second) views.arenas["second moment"] = update.second;
  if (update.average) views.arenas[trained_weights] = std::exchange(views.model, update.average);

  const auto emit = [&](const Op& op) {
    program.instructions.push_back({op, Lane::compute, "", network.accumulates});
  };
  const auto norms_of = [&](const View& values) {
    const View norms = program.transient(std::ssize(tables.tensors), DataType::float32);
    emit(TensorNorms{update.tensors, update.pieces, values, norms});
    return norms;
  };
  const bool measures =
      rule.clip_norm > 0 || rule.scales_loss || rule.kind == SolverRule::Kind::lars;
  const View pieces = update.pieces;
  const auto of_bucket = [&](const Range& bucket) {
    Update part = update;
    part.floats = bucket;
    part.pieces = tables.pieces_in(pieces, bucket);
    return part;
  };
  if (!measures && rule.kind != SolverRule::Kind::lamb && network.updates_early) {
    const std::vector<std::size_t> places = places_of_updates(network);
    const auto insert = [&](std::size_t place, const Op& op) {
      program.instructions.insert(program.instructions.begin() + static_cast<Index>(place),
                                  {op, Lane::communication, "", network.accumulates});
    };
    for (std::size_t i = network.buckets.size(); i-- > 0;) {
      insert(places[i], of_bucket(network.buckets[i]));
    }
    insert(places[0], BeginUpdate{rule, update.tensors, {}, network.solver});
    return views;
  }

  const View gradient_norms = measures ? norms_of(network.gradients) : View{};
  emit(BeginUpdate{rule, update.tensors, gradient_norms, network.solver});
  if (rule.kind == SolverRule::Kind::lars) update.step_norms = gradient_norms;
  if (rule.kind == SolverRule::Kind::lamb) {
    Update trial = update;
    trial.direction = program.transient(network.weights.bytes);
    emit(trial);
    update.step_norms = norms_of(trial.direction);
  }
  if (update.step_norms) update.weight_norms = norms_of(network.weights);

  // After all of backward, so that the compute lane never waits for a reduction that more backward
  // work could have hidden.
  for (const Range& bucket : network.buckets) emit(of_bucket(bucket));
  return views;
}

}  // namespace lockstep
