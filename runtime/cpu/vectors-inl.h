// What the vector loops share. Highway includes it once per instruction set, hence the toggle.
#if defined(LOCKSTEP_VECTORS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef LOCKSTEP_VECTORS_INL
#undef LOCKSTEP_VECTORS_INL
#else
#define LOCKSTEP_VECTORS_INL
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include "runtime/math/rules.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
inline constexpr Floats floats;
inline constexpr Index lanes = hn::MaxLanes(floats);

HWY_INLINE Vector splat(Vector /*like*/, float value) { return hn::Set(floats, value); }

HWY_INLINE Vector pick(hn::Mask<Floats> condition, Vector yes, Vector no) {
  return hn::IfThenElse(condition, yes, no);
}

/// Highway's Exp is undefined above 104, where fp32 has long overflowed, and drops a NaN.
HWY_INLINE Vector exponential(Vector x) {
  return pick(hn::IsNaN(x), x, hn::Exp(floats, hn::Min(x, splat(x, 100))));
}

HWY_INLINE Vector hyperbolic_tangent(Vector x) {
  return pick(hn::IsNaN(x), x, hn::Tanh(floats, x));
}

#define LOCKSTEP_FORMULA HWY_INLINE
#include "runtime/math/formulas.inc"
#undef LOCKSTEP_FORMULA

/// A vector's worth of an array, or what is left of it at the end.
template <bool whole>
struct Chunk {
  Index offset;
  Index count;

  template <class Tag>
  HWY_INLINE hn::Vec<Tag> load(Tag tag, const hn::TFromD<Tag>* array) const {
    return whole ? hn::LoadU(tag, array + offset) : hn::LoadN(tag, array + offset, count);
  }

  template <class Tag>
  HWY_INLINE void store(Tag tag, hn::Vec<Tag> vector, hn::TFromD<Tag>* array) const {
    if constexpr (whole) {
      hn::StoreU(vector, tag, array + offset);
    } else {
      hn::StoreN(vector, tag, array + offset, count);
    }
  }

  HWY_INLINE Vector load(const float* array) const { return load(floats, array); }
  HWY_INLINE void store(Vector vector, float* array) const { store(floats, vector, array); }
  HWY_INLINE hn::Mask<Floats> used() const { return hn::FirstN(floats, count); }
};

template <class Body>
HWY_INLINE void for_each_chunk(Range range, const Body& body) {
  Index offset = range.begin;
  for (; offset + lanes <= range.end; offset += lanes) body(Chunk<true>{offset, lanes});
  if (offset < range.end) body(Chunk<false>{offset, range.end - offset});
}

}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
