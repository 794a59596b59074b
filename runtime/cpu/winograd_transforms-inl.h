// Winograd's transforms, as Toom-Cook over 0, pairs of opposite points, and infinity (Lavin and
// Gray, arXiv 1509.09308). Highway includes it once per instruction set, hence the toggle.
#if defined(LOCKSTEP_WINOGRAD_TRANSFORMS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef LOCKSTEP_WINOGRAD_TRANSFORMS_INL
#undef LOCKSTEP_WINOGRAD_TRANSFORMS_INL
#else
#define LOCKSTEP_WINOGRAD_TRANSFORMS_INL
#endif

#include <array>
#include <type_traits>

#include "runtime/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE::winograd {

template <int count>
using Line = std::array<Vector, count>;

/// The constants for `span` points.
template <int span>
struct Points {
  static constexpr int pairs = span / 2 - 1;
  using Numbers = std::array<float, 4>;

  /// Those that were found to round least, of those that are exact in fp32 with their powers.
  static constexpr Numbers roots = span == 6 ? Numbers{0.625F, 1.5F} : Numbers{1, 0.5F, 2};

  static constexpr float power(int pair, int exponent) {
    return exponent == 0 ? 1 : roots[pair] * power(pair, exponent - 1);
  }

  /// The coefficients of the product of x² - root², over all pairs but one.
  static constexpr Numbers without(int pair) {
    Numbers product{1};
    for (int other = 0; other < pairs; ++other) {
      for (int i = pairs; i >= 0 && other != pair; --i) {
        product[i] = (i > 0 ? product[i - 1] : 0) - power(other, 2) * product[i];
      }
    }
    return product;
  }

  /// Lagrange's, for a pair.
  static constexpr float denominator(int pair) {
    float sum = 0;
    for (int i = 0; i < pairs; ++i) sum += 2 * without(pair)[i] * power(pair, 2 * i + 2);
    return sum;
  }
};

/// Calls work(i) for each i below `count`, as a constant.
template <int count, class Work>
HWY_INLINE void unrolled(const Work& work) {
  if constexpr (count > 0) {
    unrolled<count - 1>(work);
    work(std::integral_constant<int, count - 1>());
  }
}

template <float factor>
HWY_INLINE Vector times(Vector term) {
  return factor == 1 ? term : term * hn::Set(floats, factor);
}

template <float factor>
HWY_INLINE Vector plus_times(Vector sum, Vector term) {
  if constexpr (factor == 1) return sum + term;
  if constexpr (factor == -1) return sum - term;
  return hn::MulAdd(hn::Set(floats, factor), term, sum);
}

/// By Lagrange's denominators, which the filters carry.
template <int span>
HWY_INLINE Line<span> divided(Line<span> v) {
  using P = Points<span>;
  v[0] = times<1 / P::without(-1)[0]>(v[0]);
  unrolled<2 * P::pairs>([&](auto i)
                             HWY_ATTR { v[i + 1] = times<1 / P::denominator(i / 2)>(v[i + 1]); });
  return v;
}

/// Of a line of inputs.
template <int span>
struct Spread {
  static constexpr int from = span, to = span;
  using P = Points<span>;

  /// Every other input from `first`, weighted by the product that leaves out `pair`.
  template <int pair, int first>
  HWY_INLINE static Vector weighted(const Line<span>& d) {
    constexpr int degree = pair < 0 ? P::pairs : P::pairs - 1;
    Vector sum = d[first + 2 * degree];
    unrolled<degree>(
        [&](auto i) HWY_ATTR { sum = plus_times<P::without(pair)[i]>(sum, d[first + 2 * i]); });
    return sum;
  }

  HWY_INLINE static Line<span> of(const Line<span>& d) {
    Line<span> v;
    v[0] = weighted<-1, 0>(d);
    unrolled<P::pairs>([&](auto pair) HWY_ATTR {
      const Vector even = weighted<pair, 2>(d);
      const Vector odd = weighted<pair, 1>(d);
      v[2 * pair + 1] = plus_times<P::roots[pair]>(even, odd);
      v[2 * pair + 2] = plus_times<-P::roots[pair]>(even, odd);
    });
    v[span - 1] = weighted<-1, 1>(d);
    return v;
  }
};

/// Its transpose, which gives the gradient of a line of inputs.
template <int span>
struct Return {
  static constexpr int from = span, to = span;
  using P = Points<span>;

  HWY_INLINE static Line<span> of(const Line<span>& v) {
    Line<span> d;
    unrolled<P::pairs + 1>([&](auto i) HWY_ATTR {
      d[2 * i] = times<P::without(-1)[i]>(v[0]);
      d[2 * i + 1] = times<P::without(-1)[i]>(v[span - 1]);
    });
    unrolled<P::pairs>([&](auto pair) HWY_ATTR {
      const Vector even = v[2 * pair + 1] + v[2 * pair + 2];
      const Vector odd = v[2 * pair + 1] - v[2 * pair + 2];
      unrolled<P::pairs>([&](auto i) HWY_ATTR {
        constexpr int own = decltype(pair)::value;
        d[2 * i + 1] = plus_times<P::without(own)[i] * P::roots[own]>(d[2 * i + 1], odd);
        d[2 * i + 2] = plus_times<P::without(own)[i]>(d[2 * i + 2], even);
      });
    });
    return d;
  }
};

/// A polynomial's values at the points: of a filter, or of the gradient of some outputs.
template <int span, int count, bool filter>
struct Evaluate {
  static constexpr int from = count, to = span;
  using P = Points<span>;

  HWY_INLINE static Line<span> of(const Line<count>& g) {
    Line<span> v;
    v[0] = g[0];
    unrolled<P::pairs>([&](auto pair) HWY_ATTR {
      Line<2> terms{g[0], times<P::roots[pair]>(g[1])};  // The even ones, and the odd.
      unrolled<count - 2>([&](auto i) HWY_ATTR {
        terms[i % 2] = plus_times<P::power(decltype(pair)::value, i + 2)>(terms[i % 2], g[i + 2]);
      });
      v[2 * pair + 1] = terms[0] + terms[1];
      v[2 * pair + 2] = terms[0] - terms[1];
    });
    v[span - 1] = g[count - 1];
    return filter ? divided<span>(v) : v;
  }
};

/// Its transpose, which gives outputs, or the gradient of a filter.
template <int span, int count, bool filter>
struct Collect {
  static constexpr int from = span, to = count;
  using P = Points<span>;

  HWY_INLINE static Line<count> of(const Line<span>& given) {
    const Line<span> v = filter ? divided<span>(given) : given;
    Line<count> y;
    unrolled<P::pairs>([&](auto pair) HWY_ATTR {
      const Line<2> terms{v[2 * pair + 1] + v[2 * pair + 2], v[2 * pair + 1] - v[2 * pair + 2]};
      unrolled<count>([&](auto i) HWY_ATTR {
        constexpr float factor = P::power(decltype(pair)::value, i);
        y[i] = pair == 0 ? times<factor>(terms[i % 2]) : plus_times<factor>(y[i], terms[i % 2]);
      });
    });
    y[0] = y[0] + v[0];
    y[count - 1] = y[count - 1] + v[span - 1];
    return y;
  }
};

/// Applies a transform along both directions, from load(row, column) to store(row, column, value).
template <class Transform, class Load, class Store>
HWY_INLINE HWY_FLATTEN void transform(const Load& load, const Store& store) {
  std::array<Line<Transform::from>, Transform::to> half;
  for (int row = 0; row < Transform::from; ++row) {
    Line<Transform::from> line;
#pragma GCC unroll 8
    for (int column = 0; column < Transform::from; ++column) line[column] = load(row, column);
    const Line<Transform::to> done = Transform::of(line);
#pragma GCC unroll 8
    for (int column = 0; column < Transform::to; ++column) half[column][row] = done[column];
  }
  for (int column = 0; column < Transform::to; ++column) {
    const Line<Transform::to> done = Transform::of(half[column]);
#pragma GCC unroll 8
    for (int row = 0; row < Transform::to; ++row) store(row, column, done[row]);
  }
}

}  // namespace lockstep::cpu::HWY_NAMESPACE::winograd
HWY_AFTER_NAMESPACE();

#endif
