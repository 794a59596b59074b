// libpng reports an error by a jump, over which no destructor runs.
// NOLINTBEGIN(modernize-avoid-setjmp-longjmp)
#include <png.h>

#include <algorithm>
#include <array>

#include "data/pictures/codec.h"

namespace lockstep {
namespace {

class PngCodec final : public PictureCodec {
 public:
  PngCodec() = default;
  PngCodec(const PngCodec&) = delete;
  PngCodec& operator=(const PngCodec&) = delete;
  ~PngCodec() override { png_destroy_read_struct(&state_, &info_, nullptr); }

  Header open(std::string_view file) override {
    png_destroy_read_struct(&state_, &info_, nullptr);
    state_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, fail,
                                    [](png_structp /*state*/, png_const_charp /*warning*/) {});
    info_ = png_create_info_struct(state_);
    if (info_ == nullptr) throw std::bad_alloc();
    unread_ = file;
    png_set_read_fn(state_, this, read);
    guard([&] { png_read_info(state_, info_); });

    extent_ = {static_cast<int>(png_get_image_height(state_, info_)),
               static_cast<int>(png_get_image_width(state_, info_))};
    png_uint_32 size = 0;
    png_bytep exif = nullptr;
    png_get_eXIf_1(state_, info_, &size, &exif);
    return {extent_, {reinterpret_cast<const char*>(exif), size}};
  }

  int most_shrink() const override { return 1; }

  Pixels decode(const Box& box, int /*shrink*/, int channels,
                std::vector<std::uint8_t>& storage) override {
    const Index row_bytes = Index{4} * extent_.width;
    // The rows outside the box all pass through one spare row.
    const Index spare = box.rows.size();
    storage.resize(std::max<std::size_t>(storage.size(), (spare + 1) * row_bytes));
    guard([&] {
      png_set_expand(state_);
      png_set_scale_16(state_);
      png_set_gray_to_rgb(state_);
      png_set_add_alpha(state_, 255, PNG_FILLER_AFTER);
      const int passes = png_set_interlace_handling(state_);
      png_read_update_info(state_, info_);
      for (int pass = 0; pass < passes; ++pass) {
        for (Index y = 0; y < (pass + 1 < passes ? extent_.height : box.rows.end); ++y) {
          const bool inside = y >= box.rows.begin && y < box.rows.end;
          png_read_row(state_, storage.data() + (inside ? y - box.rows.begin : spare) * row_bytes,
                       nullptr);
        }
      }
    });
    const Shape shape{channels, {box.extent().height, extent_.width}};
    pack_pixels(storage.data(), shape.extent.area(), channels, [](const std::uint8_t* rgba, int c) {
      return static_cast<std::uint8_t>((rgba[c] * rgba[3] + 255 * (255 - rgba[3]) + 127) / 255);
    });
    return Pixels::interleaved(storage.data(), shape).part({{0, box.rows.size()}, box.columns});
  }

 private:
  [[noreturn]] static void fail(png_structp state, png_const_charp message) {
    auto& text = static_cast<PngCodec*>(png_get_error_ptr(state))->message_;
    text[std::string_view(message).copy(text.data(), text.size() - 1)] = 0;
    png_longjmp(state, 1);
  }

  static void read(png_structp state, png_bytep to, std::size_t size) {
    std::string_view& unread = static_cast<PngCodec*>(png_get_io_ptr(state))->unread_;
    if (size > unread.size()) png_error(state, "it is cut short");
    unread.remove_prefix(unread.copy(reinterpret_cast<char*>(to), size));
  }

  template <class Work>
  void guard(const Work& work) {
    if (setjmp(png_jmpbuf(state_)) != 0)
      throw BrokenPicture("is a broken PNG: {}", message_.data());
    work();
  }

  png_structp state_ = nullptr;
  png_infop info_ = nullptr;
  std::string_view unread_;
  Extent extent_;
  std::array<char, 200> message_{};
};

}  // namespace

std::unique_ptr<PictureCodec> make_png_codec() { return std::make_unique<PngCodec>(); }

std::string encode_png(const Pixels& pixels) {
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.height = pixels.shape.extent.height;
  image.width = pixels.shape.extent.width;
  image.format = pixels.shape.channels == 1 ? PNG_FORMAT_GRAY : PNG_FORMAT_RGB;
  std::string file(
      pixels.shape.size() + pixels.shape.size() / 8 + pixels.shape.extent.height + 1024, 0);
  png_alloc_size_t size = file.size();
  if (png_image_write_to_memory(&image, file.data(), &size, 0, pixels.data,
                                static_cast<png_int_32>(pixels.row_step), nullptr) == 0) {
    throw Failure("cannot encode a PNG: {}", image.message);
  }
  file.resize(size);
  return file;
}

}  // namespace lockstep
// NOLINTEND(modernize-avoid-setjmp-longjmp)
