// Winograd's transforms, as Toom-Cook over the points 0, a, -a, b, -b and infinity (Lavin and Gray,
// arXiv 1509.09308). Highway includes it once per instruction set, hence the toggle.
#if defined(LOCKSTEP_WINOGRAD_TRANSFORMS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef LOCKSTEP_WINOGRAD_TRANSFORMS_INL
#undef LOCKSTEP_WINOGRAD_TRANSFORMS_INL
#else
#define LOCKSTEP_WINOGRAD_TRANSFORMS_INL
#endif

#include <array>

#include "runtime/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE::winograd {

// Nearer to 1 than the usual 1 and 2, which rounds less, and exact in fp32 with their powers.
inline constexpr float a = 0.625F;
inline constexpr float b = 1.5F;

template <int count>
using Line = std::array<Vector, count>;

constexpr float power(float base, int exponent) {
  return exponent == 0 ? 1 : base * power(base, exponent - 1);
}

HWY_INLINE Vector plus_times(Vector sum, float factor, Vector term) {
  return hn::MulAdd(hn::Set(floats, factor), term, sum);
}

/// By Lagrange's denominators, which the filters carry.
HWY_INLINE Line<6> divided(const Line<6>& v) {
  const Vector at_a = hn::Set(floats, 1 / (2 * a * a * (a * a - b * b)));
  const Vector at_b = hn::Set(floats, 1 / (2 * b * b * (b * b - a * a)));
  return {v[0] * hn::Set(floats, 1 / (a * a * b * b)),
          v[1] * at_a,
          v[2] * at_a,
          v[3] * at_b,
          v[4] * at_b,
          v[5]};
}

/// Of six inputs.
struct Spread {
  static constexpr int from = 6, to = 6;

  HWY_INLINE static Line<6> of(const Line<6>& d) {
    constexpr float product = a * a * b * b;
    constexpr float sum = a * a + b * b;
    const Vector even_a = plus_times(d[4], -b * b, d[2]);
    const Vector odd_a = plus_times(d[3], -b * b, d[1]);
    const Vector even_b = plus_times(d[4], -a * a, d[2]);
    const Vector odd_b = plus_times(d[3], -a * a, d[1]);
    return {plus_times(plus_times(d[4], -sum, d[2]), product, d[0]),
            plus_times(even_a, a, odd_a),
            plus_times(even_a, -a, odd_a),
            plus_times(even_b, b, odd_b),
            plus_times(even_b, -b, odd_b),
            plus_times(plus_times(d[5], -sum, d[3]), product, d[1])};
  }
};

/// A polynomial's values at the points: of a filter, or of the gradient of some outputs.
template <int count, bool filter>
struct Evaluate {
  static constexpr int from = count, to = 6;

  HWY_INLINE static Line<6> of(const Line<count>& g) {
    Line<2> at_a{g[0], g[1] * hn::Set(floats, a)};  // The even terms, and the odd.
    Line<2> at_b{g[0], g[1] * hn::Set(floats, b)};
#pragma GCC unroll 6
    for (int i = 2; i < count; ++i) {
      at_a[i % 2] = plus_times(at_a[i % 2], power(a, i), g[i]);
      at_b[i % 2] = plus_times(at_b[i % 2], power(b, i), g[i]);
    }
    const Line<6> values{
        g[0],        at_a[0] + at_a[1], at_a[0] - at_a[1], at_b[0] + at_b[1], at_b[0] - at_b[1],
        g[count - 1]};
    return filter ? divided(values) : values;
  }
};

/// Its transpose, which gives outputs, or the gradient of a filter.
template <int count, bool filter>
struct Collect {
  static constexpr int from = 6, to = count;

  HWY_INLINE static Line<count> of(const Line<6>& given) {
    const Line<6> v = filter ? divided(given) : given;
    const Line<2> at_a{v[1] + v[2], v[1] - v[2]};
    const Line<2> at_b{v[3] + v[4], v[3] - v[4]};
    Line<count> y;
    y[0] = v[0] + at_a[0] + at_b[0];
#pragma GCC unroll 6
    for (int i = 1; i < count; ++i) {
      y[i] = plus_times(at_a[i % 2] * hn::Set(floats, power(a, i)), power(b, i), at_b[i % 2]);
    }
    y[count - 1] = y[count - 1] + v[5];
    return y;
  }
};

/// Applies a transform along both directions, from load(row, column) to store(row, column, value).
template <class Transform, class Load, class Store>
HWY_INLINE void transform(const Load& load, const Store& store) {
  std::array<Line<Transform::from>, Transform::to> half;
  for (int row = 0; row < Transform::from; ++row) {
    Line<Transform::from> line;
#pragma GCC unroll 6
    for (int column = 0; column < Transform::from; ++column) line[column] = load(row, column);
    const Line<Transform::to> done = Transform::of(line);
#pragma GCC unroll 6
    for (int column = 0; column < Transform::to; ++column) half[column][row] = done[column];
  }
  for (int column = 0; column < Transform::to; ++column) {
    const Line<Transform::to> done = Transform::of(half[column]);
#pragma GCC unroll 6
    for (int row = 0; row < Transform::to; ++row) store(row, column, done[row]);
  }
}

}  // namespace lockstep::cpu::HWY_NAMESPACE::winograd
HWY_AFTER_NAMESPACE();

#endif
