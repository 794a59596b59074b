#pragma once

#include "runtime/math/cutting.h"
#include "runtime/math/rules.h"
#include "runtime/math/window.h"
#include "runtime/ops/access.h"

// The ops of the layers that treat each sample alone and multiply no matrices.
namespace lockstep {

/// Makes each row of `pixels` from one of `pictures`, as its PictureCut says.
struct CutPictures {
  static constexpr std::string_view name = "cut_pictures";
  Shape shape;
  Interpolation interpolation = Interpolation::bilinear;
  bool reflects = false;  ///< Otherwise padding is black.
  View cuts, pictures, pixels;

  Access access() const { return {{cuts, pictures}, {pixels}}; }
};

/// Turns bytes or floats in C, H, W order into the network's input: (pixel - mean) / deviation.
struct Normalize {
  static constexpr std::string_view name = "normalize";
  int batch = 1;
  Shape shape;
  View pixels, mean, deviation, y;
  /// If it has more than one position, `mean` is a picture in C, H, W order, and each row's
  /// RowInfo says which part of it to take.
  Extent mean_extent{};
  View rows{};

  Access access() const { return {{pixels, mean, deviation, rows}, {y}}; }
};

/// One of the two is fp32.
struct Cast {
  static constexpr std::string_view name = "cast";
  View x, y;

  Access access() const { return {{x}, {y}}; }
};

/// Copies rows to ones of another width and type: zeros fill the longer, and the shorter are cut.
struct Pad {
  static constexpr std::string_view name = "pad";
  Index rows = 1;
  View x, y;

  Access access() const { return {{x}, {y}}; }
};

/// Max pooling records a WindowCell per output in `cells`, if that is present. The first maximum
/// wins, and a NaN wins over any number.
struct PoolForward {
  static constexpr std::string_view name = "pool";
  Pooling pool;
  View x, y, cells;

  Access access() const { return {{x}, {y, cells}}; }
};

struct PoolBackward {
  static constexpr std::string_view name = "pool_backward";
  Pooling pool;
  View dy, cells, dx;

  Access access() const { return {{dy, cells}, {dx}}; }
};

struct Activate {
  static constexpr std::string_view name = "activate";
  Activation activation;
  View x, y;

  Access access() const { return {{x}, {y}}; }
};

struct ActivateBackward {
  static constexpr std::string_view name = "activate_backward";
  Activation activation;
  View kept, dy, dx;

  Access access() const { return {{kept, dy}, {dx}}; }
};

/// Serves backward too, by drawing the same mask again.
struct Dropout {
  static constexpr std::string_view name = "dropout";
  DropoutRule rule;
  int batch = 1;
  View state, x, y;

  Access access() const { return {{state, x}, {y}}; }
};

struct Add {
  static constexpr std::string_view name = "add";
  View a, b, sum;
  bool relu = false;

  Access access() const { return {{a, b}, {sum}}; }
};

/// Joins the channels of `parts` into `whole`, or with `split` takes them apart again.
struct Concat {
  static constexpr std::string_view name = "concat";
  Index pixels = 1;
  std::vector<View> parts;
  View whole;
  bool split = false;

  Access access() const { return split ? Access{{whole}, parts} : Access{parts, {whole}}; }
};

/// Local response normalisation. `out` is y, or dx if `dy` is present.
struct ResponseNorm {
  static constexpr std::string_view name = "response_norm";
  ResponseRule rule;
  int channels = 1;
  View x, dy, out;

  Access access() const { return {{x, dy}, {out}}; }
};

/// Copies out each window of a picture: `taps` is [batch, out y, out x, kernel y, kernel x, kept],
/// with zeros outside the picture and past its channels. With `backward`, it adds them up into the
/// picture. The window has no dilation, and may have any number of outputs.
struct Unfold {
  static constexpr std::string_view name = "unfold";
  Window window;
  int channels = 1;
  int kept = 1;
  View picture, taps;
  bool backward = false;
  const View& result() const { return backward ? picture : taps; }
  Access access() const { return {{backward ? taps : picture}, {result()}}; }
};

/// `out` is y, or dx if `dy` is present.
struct ChannelSoftmax {
  static constexpr std::string_view name = "softmax";
  int channels = 1;
  View x, dy, out;
  Access access() const { return {{x, dy}, {out}}; }
};

}  // namespace lockstep
