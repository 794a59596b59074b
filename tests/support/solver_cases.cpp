#include "core/yaml.h"
#include "tests/support/case_maker.h"
#include "train/updates.h"

namespace lockstep::test {
namespace {

/// Three steps on one gradient. It has tensors of one value and of many pieces, and statistics.
void solver_case(Cases& cases, const std::string& keys, SolverState start = {}, float outlier = 0) {
  const Graph graph({90},
                    {parse_yaml("[{type: linear, units: 301}, {type: batch_norm}, "
                                "{type: batch_norm, debiased: true}, {type: linear, units: 1}]",
                                "layers")});
  SolverConfig solver;
  solver.codec().read(parse_yaml("{batch_size: 1, " + keys + "}", "solver"));
  Maker make(cases, fmt::format("{}, scale {}, outlier {}", keys, start.loss_scale, outlier));
  std::vector<float> gradients = make.draw(graph.arena_size(), start.loss_scale);
  if (outlier != 0) gradients[5] = outlier;

  Network network;
  network.state = make.state();
  network.solver = make.checked(make.given(std::vector{start}), Maker::Holds::solver);
  network.weights = make.checked(make.random(graph.arena_size()));
  network.gradients = make.given(gradients);
  std::vector<std::uint16_t> copy(graph.arena_size());
  network.weight_copy =
      make.checked(make.given(copy, solver.ema > 0 ? DataType::float16 : DataType::bfloat16));
  const Index middle = graph.nodes()[1].parameters[0].offset;
  network.buckets = {{0, middle}, {middle, graph.arena_size()}};
  network.program = make.program();
  const SolverViews views =
      add_updates(network, graph, solver, start.loss_scale > 1 ? Precision::fp16 : Precision::fp32);
  make.checked(views.model);
  for (const auto& arena : views.arenas) make.checked(arena.second);

  make.program().buffers = network.program.buffers;
  for (Buffer& buffer : make.program().buffers)
    buffer.initial.resize(buffer.persistent ? buffer.bytes : 0);
  for (int step = 0; step < 3; ++step) {
    for (const Instruction& instruction : network.program.instructions) make.add(instruction.op);
  }
}

}  // namespace

void solver_cases(Cases& cases) {
  for (const char* keys :
       {"type: sgd", "momentum: 0.9, weight_decay: 0.01, ema: 0.6",
        "momentum: 0.8, nesterov: true, clip_norm: 2", "clip_norm: 1e6",
        "type: adam, weight_decay: 0.1, eps: 1e-3", "type: adamw, betas: [0.5, 0.7], clip_norm: 9",
        "type: lars, momentum: 0.9, weight_decay: 0.1, trust_coefficient: 0.5, clip_norm: 50",
        "type: lamb, parameters: {match: '*.bias', lr_mult: 2, decay_mult: 0}",
        "type: rmsprop, momentum: 0.5", "type: rmsprop", "type: adagrad",
        "type: adadelta, weight_decay: 0.1", "type: rprop, step_sizes: [0, 0.13], weight_decay: 2",
        "type: adam, eps: 0.1, eps_before_correction: true",
        "momentum: 0.9, nesterov: true, rate_in_momentum: true",
        "regularization: l1, weight_decay: 0.1", "parameters: {match: '*.bias', momentum: 0.5}"}) {
    solver_case(cases, keys);
  }
  // The loss scale rises in the second step; then it falls in each, and nothing else moves.
  const SolverState scaled{40, SolverState::steps_to_raise_scale - 2, 8};
  solver_case(cases, "type: adam, clip_norm: 100", scaled);
  solver_case(cases, "type: lamb, ema: 0.5", scaled, INFINITY);
  solver_case(cases, "momentum: 0.9", scaled, NAN);
  solver_case(cases, "type: adagrad", {}, NAN);

  for (const int pass : {0, 2}) {
    Maker make(cases, fmt::format("pass {}", pass));
    const View sum = pass == 0 ? make.output(4099) : make.checked(make.random(4099));
    make.add(Accumulate{make.state(5, pass), make.random(4099), sum});
  }
}

}  // namespace lockstep::test
