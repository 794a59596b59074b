#include "layers/sliding.h"

#include "core/error.h"

namespace lockstep {

Window Sliding::over(const Shape& input) const {
  const auto axis = [&](int Extent::* side) {
    Axis result{input.extent.*side, 0, kernel.*side, stride.*side, padding.*side, dilation.*side};
    const Index overhang = ceil_mode ? result.stride - 1 : 0;
    const Index room = result.input + Index{2} * result.padding - result.reach() + overhang;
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
