// What the vector loops share. Highway includes it once per instruction set, hence the toggle.
#if defined(LOCKSTEP_VECTORS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef LOCKSTEP_VECTORS_INL
#undef LOCKSTEP_VECTORS_INL
#else
#define LOCKSTEP_VECTORS_INL
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include <array>

#include "core/data_type.h"
#include "runtime/math/solver.h"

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

HWY_INLINE Vector logarithm(Vector x) { return pick(hn::IsFinite(x), hn::Log(floats, x), x); }

HWY_INLINE Vector square_root(Vector x) { return hn::Sqrt(x); }

HWY_INLINE Vector hyperbolic_tangent(Vector x) {
  return pick(hn::IsNaN(x), x, hn::Tanh(floats, x));
}

/// Highway's are good up to 39,000, where fp32 has three decimals left.
HWY_INLINE Vector sine(Vector x) { return hn::Sin(floats, x); }
HWY_INLINE Vector cosine(Vector x) { return hn::Cos(floats, x); }

#define LOCKSTEP_FORMULA HWY_INLINE
#include "runtime/math/formulas.inc"
#undef LOCKSTEP_FORMULA

/// Where the processor cannot convert fp16, Highway's stand-in turns a NaN into a number.
template <class T>
constexpr bool converts_by_lane =
    std::is_same_v<T, hwy::float16_t> && HWY_ARCH_X86 && HWY_TARGET > HWY_AVX2;

/// Stores fewer values than a vector has. AVX2's masked store is much slower on AMD's processors.
template <class Tag>
HWY_INLINE void store_by_halves(Tag /*tag*/, hn::Vec<Tag> vector, hn::TFromD<Tag>* to,
                                Index count) {
  constexpr hn::Half<Tag> half;
  constexpr Index size = hn::MaxLanes(half);
  auto rest = hn::LowerHalf(half, vector);
  if ((count & size) != 0) {
    hn::StoreU(rest, half, to);
    rest = hn::UpperHalf(half, vector);
    to += size;
  }
  if constexpr (size > 1) store_by_halves(half, rest, to, count);
}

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
    } else if constexpr (HWY_TARGET == HWY_AVX2) {
      store_by_halves(tag, vector, array + offset, count);
    } else {
      hn::StoreN(vector, tag, array + offset, count);
    }
  }

  /// Of fp32 or a 16-bit float.
  template <class T>
  HWY_INLINE Vector load(const T* array) const {
    if constexpr (std::is_same_v<T, float>) {
      return load(floats, array);
    } else if constexpr (converts_by_lane<T>) {
      std::array<float, lanes> wide{};
      for (Index i = 0; i < count; ++i)
        wide[i] = from_float16(same_bits<std::uint16_t>(array[offset + i]));
      return hn::LoadU(floats, wide.data());
    } else {
      return hn::PromoteTo(floats, load(hn::Rebind<T, Floats>(), array));
    }
  }

  template <class T>
  HWY_INLINE void store(Vector vector, T* array) const {
    if constexpr (std::is_same_v<T, float>) {
      store(floats, vector, array);
    } else if constexpr (converts_by_lane<T>) {
      for (Index i = 0; i < count; ++i)
        array[offset + i] = T::FromBits(to_float16(hn::ExtractLane(vector, i)));
    } else {
      constexpr hn::Rebind<T, Floats> narrow;
      store(narrow, hn::DemoteTo(narrow, vector), array);
    }
  }

  template <class T>
  HWY_INLINE Vector load_or_zero(const T* array, Index start = 0) const {
    return array != nullptr ? load(array + start) : hn::Zero(floats);
  }

  HWY_INLINE hn::Mask<Floats> used() const { return hn::FirstN(floats, count); }

  /// From a bit per value, of a whole number of bytes.
  HWY_INLINE hn::Mask<Floats> load_bits(const std::uint8_t* bytes) const {
    std::array<std::uint8_t, 8> own{};
    for (Index i = 0; i < divide_up<Index>(whole ? lanes : count, 8); ++i) {
      own[i] = bytes[(offset >> 3) + i] >> (lanes < 8 ? offset & 7 : 0);
    }
    return hn::LoadMaskBits(floats, own.data());
  }

  /// The chunks of a byte must come in order.
  HWY_INLINE void store_bits(hn::Mask<Floats> mask, std::uint8_t* bytes) const {
    std::array<std::uint8_t, 8> own{};
    hn::StoreMaskBits(floats, mask, own.data());
    std::uint8_t* to = bytes + (offset >> 3);
    if (lanes < 8 && offset % 8 != 0) own[0] = to[0] | own[0] << (offset % 8);
    for (Index i = 0; i < divide_up<Index>(whole ? lanes : count, 8); ++i) to[i] = own[i];
  }
};

/// Calls `work` with a value of the C++ type that stands for an activation's.
template <class Work>
HWY_INLINE void with_type(DataType type, const Work& work) {
  if (type == DataType::bfloat16) {
    work(hwy::bfloat16_t{});
  } else if (type == DataType::float16) {
    work(hwy::float16_t{});
  } else {
    work(0.0F);
  }
}

template <class Body>
HWY_INLINE void for_each_chunk(Range range, const Body& body) {
  Index offset = range.begin;
  for (; offset + lanes <= range.end; offset += lanes) body(Chunk<true>{offset, lanes});
  if (offset < range.end) body(Chunk<false>{offset, range.end - offset});
}

/// The same from 0, for a body that may run twice on a value: a part of a vector is slow to store.
template <class Body>
HWY_INLINE void cover_with_chunks(Index count, const Body& body) {
  if (count < lanes) return body(Chunk<false>{0, count});
  for (Index offset = 0; offset < count; offset += lanes) {
    body(Chunk<true>{std::min(offset, count - lanes), lanes});
  }
}

template <class From, class To>
HWY_INLINE void convert(const From* from, Range range, To* to) {
  for_each_chunk(range, [=](auto chunk) HWY_ATTR { chunk.store(chunk.load(from), to); });
}

}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
