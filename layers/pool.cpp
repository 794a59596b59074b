#include "core/error.h"
#include "layers/registry.h"
#include "layers/sliding.h"

namespace lockstep {
namespace {

class Pool final : public Layer {
 public:
  Pool(Pooling::Kind kind, bool global) : global_(global), pool_{.kind = kind, .window = {}} {}

  Fields fields() override {
    if (global_) return {};
    Fields all{
        required("kernel", extent(sliding_.kernel, 1, most), "The window's size."),
        optional("stride", extent(sliding_.stride, 1, Sliding::largest),
                 "The distance between windows; the kernel's size if left out."),
        optional("padding", extent(sliding_.padding, 0, most / 2),
                 "Added on each side; at most half the kernel."),
        optional("ceil_mode", flag(sliding_.ceil_mode),
                 "Round the output's size up, as Caffe does."),
    };
    if (pool_.kind == Pooling::Kind::average) {
      all.push_back(optional("count_include_pad", flag(pool_.count_padding),
                             "Whether padding counts in the divisor."));
    } else {
      all.push_back(optional("padding_end", extent(sliding_.padding_end, 0, most),
                             "After the last row and column, in place of `padding`."));
    }
    return all;
  }

  Shape connect(const std::vector<Shape>& inputs) override {
    if (global_) sliding_.kernel = inputs[0].extent;
    if (pool_.kind == Pooling::Kind::max && sliding_.kernel.area() > Index{most} * most) {
      throw InputError("its input, {}, has more than the limit of {} positions",
                       to_string(inputs[0]), most * most);
    }
    if (sliding_.stride.height == 0) sliding_.stride = sliding_.kernel;
    if (2 * sliding_.padding.height > sliding_.kernel.height ||
        2 * sliding_.padding.width > sliding_.kernel.width) {
      throw InputError("its padding is more than half its kernel, so a window could hold no input");
    }
    if (sliding_.padding_end.height >= sliding_.kernel.height ||
        sliding_.padding_end.width >= sliding_.kernel.width) {
      throw InputError(
          "'padding_end' must be less than its kernel, or a window could hold no input");
    }
    pool_.channels = inputs[0].channels;
    pool_.window = sliding_.over(inputs[0]);
    return {pool_.channels, pool_.window.output()};
  }

  double dx_density(double /*dy_density*/) const override {
    if (pool_.kind != Pooling::Kind::max) return 1;
    return static_cast<double>(pool_.window.output().area()) /
           static_cast<double>(pool_.window.input().area());
  }

  View forward(Pass& pass) const override {
    const View y = pass.new_output();
    const bool records = pool_.kind == Pooling::Kind::max && pass.needs_input_gradient;
    pass.saved = {records ? pass.program->transient(y.count() * sizeof(WindowCell)) : View{}};
    pass.emit(PoolForward{geometry(pass), pass.inputs[0], y, pass.saved[0]});
    return y;
  }

  std::vector<View> backward(Pass& pass, View dy) const override {
    const View dx = pass.new_like(pass.inputs[0]);
    pass.emit(PoolBackward{geometry(pass), dy, pass.saved[0], dx});
    return {dx};
  }

 private:
  static constexpr int most = 256;  // So that a WindowCell can name any cell.

  Pooling geometry(const Pass& pass) const {
    Pooling pool = pool_;
    pool.batch = pass.batch;
    return pool;
  }

  bool global_;
  Sliding sliding_{.stride = {0, 0}};
  Pooling pool_;
};

}  // namespace

std::unique_ptr<Layer> make_pool(Pooling::Kind kind, bool global) {
  return std::make_unique<Pool>(kind, global);
}

}  // namespace lockstep
