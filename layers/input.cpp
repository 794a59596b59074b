#include "layers/input.h"

namespace lockstep {
namespace {

View per_channel(const std::vector<double>& values, const Pass& pass) {
  std::vector<float> expanded(pass.output_shape.channels);
  for (std::size_t c = 0; c < expanded.size(); ++c) {
    expanded[c] = static_cast<float>(values[values.size() == 1 ? 0 : c]);
  }
  return pass.program->constant(expanded);
}

View pixels(const BuildOptions& options, Network& network, const Pass& pass) {
  const Shape& shape = pass.output_shape;
  if (!options.cutting) return network.pixels;
  const CutPictures op{shape,
                       options.cutting->interpolation,
                       options.cutting->reflects,
                       network.cuts,
                       network.shelf ? network.shelf : network.pixels,
                       network.program.transient(options.batch * shape.size(), DataType::uint8)};
  pass.emit(op);
  return op.pixels;
}

}  // namespace

void lay_out_input(const Graph& graph, const BuildOptions& options, Network& network) {
  const Shape& shape = graph.input();
  const int rows = options.batch * options.views;
  const Cutting cutting =
      options.cutting.value_or(Cutting{.row_bytes = shape.size() * size_of(options.source)});
  std::size_t end = 0;
  const int buffer = network.program.persistent(0).buffer;
  const auto next = [&](std::size_t bytes, DataType type = DataType::float32) {
    const std::size_t start = round_up(end, alignment);
    end = start + bytes;
    return View{buffer, start, bytes, type};
  };
  network.state = next(sizeof(StepState));
  network.rows = next(rows * sizeof(RowInfo));
  network.views = options.views;
  if (options.targets) network.targets = next(sizeof(float) * rows * graph.output().shape.channels);
  if (options.cutting) network.cuts = next(options.batch * sizeof(PictureCut));
  network.pixels = next(rows * cutting.row_bytes, options.source);
  network.input = {buffer, 0, network.program.buffers[buffer].bytes = end};
  if (cutting.shelf_bytes > 0) network.shelf = network.program.persistent(cutting.shelf_bytes);
}

void emit_input(const BuildOptions& options, Network& network, Pass& pass) {
  const auto& [mean, deviation, picture] = options.normalization;
  pass.output = pass.new_output();
  Normalize op{pass.batch,
               pass.output_shape,
               pixels(options, network, pass),
               {},
               per_channel(deviation, pass),
               pass.output};
  if (picture.values.empty()) {
    op.mean = per_channel(mean, pass);
  } else {
    op.mean = network.program.constant(picture.values);
    op.mean_extent = {static_cast<int>(picture.dims[1]), static_cast<int>(picture.dims[2])};
    op.rows = network.rows;
  }
  pass.emit(op);
}

}  // namespace lockstep
