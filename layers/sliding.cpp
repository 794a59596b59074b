#include "layers/sliding.h"

#include "core/error.h"
#include "core/rare_field.h"

namespace lockstep {

Fields Sliding::filter_fields() {
  return {required("kernel", extent(kernel, 1, largest), "The filter's size."),
          optional("stride", extent(stride, 1, largest), "The distance between windows."),
          optional("padding", extent(padding, 0, largest), "Zeros added on each side."),
          rare("ceil_mode", flag(ceil_mode), "false",
               "Round the output's size up, as cuda-convnet does.")};
}

Window Sliding::over(const Shape& input) const {
  const auto axis = [&](int Extent::* side) {
    Axis result{input.extent.*side, 0, kernel.*side, stride.*side, padding.*side, dilation.*side};
    const Index overhang = ceil_mode ? result.stride - 1 : 0;
    const Index end = padding_end.*side < 0 ? result.padding : padding_end.*side;
    const Index room = result.input + result.padding + end - result.reach() + overhang;
    if (room < 0) return result;
    result.output = static_cast<int>(room / result.stride + 1);
    // Rounding up may not add a window that starts past the input.
    if (ceil_mode && result.start(result.output - 1) >= result.input) --result.output;
    return result;
  };
  const Window window{axis(&Extent::height), axis(&Extent::width)};
  if (window.output().area() == 0) {
    throw InputError(
        "its {}x{} window does not fit its input, {}; shrink the kernel or add padding",
        window.y.reach(), window.x.reach(), to_string(input));
  }
  return window;
}

}  // namespace lockstep
