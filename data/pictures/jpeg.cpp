// libjpeg reports an error by a call that must not return, hence the jumps. No object with a
// destructor is created between a setjmp and the calls that it guards.
// NOLINTBEGIN(modernize-avoid-setjmp-longjmp)
#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstdio>
#include <cstdlib>

#include "data/pictures/codec.h"

// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

namespace lockstep {
namespace {

struct Errors : jpeg_error_mgr {
  Errors() : jpeg_error_mgr() {
    jpeg_std_error(this);
    error_exit = fail;
    emit_message = warn;
  }

  [[noreturn]] static void fail(j_common_ptr state) {
    auto* errors = static_cast<Errors*>(state->err);
    errors->format_message(state, errors->message.data());
    std::longjmp(errors->jump, 1);
  }

  /// libjpeg fills lost pixels with grey and only warns. What costs no pixel, such as stray bytes
  /// or a missing end marker after a single scan, is passed over as viewers do.
  static void warn(j_common_ptr state, int level) {
    const int code = state->err->msg_code;
    const bool lost_scans = code == JWRN_JPEG_EOF &&
                            reinterpret_cast<j_decompress_ptr>(state)->progressive_mode != FALSE;
    if (level < 0 && (lost_scans || code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE ||
                      code == JWRN_MUST_RESYNC)) {
      fail(state);
    }
  }

  template <class Work>
  void guard(const Work& work) {
    if (setjmp(jump) != 0) throw BrokenPicture("is a broken JPEG: {}", message.data());
    work();
  }

  std::jmp_buf jump{};
  std::array<char, JMSG_LENGTH_MAX> message{};
};

class JpegCodec final : public PictureCodec {
 public:
  JpegCodec() { state_.err = &errors_; }
  JpegCodec(const JpegCodec&) = delete;
  JpegCodec& operator=(const JpegCodec&) = delete;
  ~JpegCodec() override { jpeg_destroy_decompress(&state_); }

  Header open(std::string_view file) override {
    errors_.guard([&] {
      // Afresh, or a file that leaves out its tables, as webcams' do, would get the last file's.
      jpeg_destroy_decompress(&state_);
      jpeg_create_decompress(&state_);
      jpeg_save_markers(&state_, JPEG_APP0 + 1, 0xffff);
      jpeg_mem_src(&state_, reinterpret_cast<const unsigned char*>(file.data()), file.size());
      jpeg_read_header(&state_, TRUE);
    });
    Header header{{static_cast<int>(state_.image_height), static_cast<int>(state_.image_width)},
                  {}};
    constexpr std::string_view exif_mark("Exif\0\0", 6);
    for (const auto* marker = state_.marker_list; marker != nullptr; marker = marker->next) {
      const std::string_view bytes(reinterpret_cast<const char*>(marker->data),
                                   marker->data_length);
      if (header.exif.empty() && bytes.starts_with(exif_mark)) {
        header.exif = bytes.substr(exif_mark.size());
      }
    }
    return header;
  }

  int most_shrink() const override { return 8; }

  Pixels decode(const Box& box, int shrink, int channels,
                std::vector<std::uint8_t>& storage) override {
    const bool inks = state_.num_components == 4;
    const J_COLOR_SPACE plain = channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    state_.out_color_space = inks ? JCS_CMYK : plain;
    state_.scale_num = 1;
    state_.scale_denom = shrink;
    // Colour is interpolated from its neighbours, so a crop needs a margin to match the whole.
    constexpr Index margin = 4;
    auto left = static_cast<JDIMENSION>(std::max<Index>(0, box.columns.begin - margin));
    JDIMENSION width = 0;
    errors_.guard([&] {
      jpeg_start_decompress(&state_);
      width = std::min<JDIMENSION>(state_.output_width, box.columns.end + margin) - left;
      jpeg_crop_scanline(&state_, &left, &width);
      jpeg_skip_scanlines(&state_, box.rows.begin);
    });

    const Shape shape{channels, {box.extent().height, static_cast<int>(width)}};
    const Index row_bytes = Index{width} * state_.output_components;
    storage.resize(std::max<std::size_t>(storage.size(), row_bytes * shape.extent.height));
    errors_.guard([&] {
      for (Index y = 0; y < shape.extent.height; ++y) {
        JSAMPROW row = storage.data() + y * row_bytes;
        jpeg_read_scanlines(&state_, &row, 1);
      }
    });
    if (inks) {
      // Adobe's programs store how much of each ink is absent.
      const unsigned flip = state_.saw_Adobe_marker != FALSE ? 0 : 255;
      pack_pixels(
          storage.data(), shape.extent.area(), channels, [=](const std::uint8_t* ink, int c) {
            return static_cast<std::uint8_t>(((ink[c] ^ flip) * (ink[3] ^ flip) + 127) / 255);
          });
    }
    return Pixels::interleaved(storage.data(), shape)
        .part({{0, box.rows.size()}, {box.columns.begin - left, box.columns.end - left}});
  }

 private:
  Errors errors_;
  jpeg_decompress_struct state_{};
};

struct Compression {
  Compression() { state.err = &errors; }
  Compression(const Compression&) = delete;
  Compression& operator=(const Compression&) = delete;
  ~Compression() {
    jpeg_destroy_compress(&state);
    std::free(file);
  }

  Errors errors;
  jpeg_compress_struct state{};
  unsigned char* file = nullptr;
  unsigned long size = 0;
};

}  // namespace

std::unique_ptr<PictureCodec> make_jpeg_codec() { return std::make_unique<JpegCodec>(); }

std::string encode_jpeg(const Pixels& pixels, int quality) {
  Compression out;
  jpeg_compress_struct& state = out.state;
  out.errors.guard([&] {
    jpeg_create_compress(&state);
    jpeg_mem_dest(&state, &out.file, &out.size);
    state.image_height = pixels.shape.extent.height;
    state.image_width = pixels.shape.extent.width;
    state.input_components = pixels.shape.channels;
    state.in_color_space = pixels.shape.channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(&state);
    jpeg_set_quality(&state, quality, TRUE);
    jpeg_start_compress(&state, TRUE);
    while (state.next_scanline < state.image_height) {
      auto* row = const_cast<std::uint8_t*>(pixels.row(state.next_scanline));
      jpeg_write_scanlines(&state, &row, 1);
    }
    jpeg_finish_compress(&state);
  });
  return {reinterpret_cast<const char*>(out.file), out.size};
}

}  // namespace lockstep
// NOLINTEND(modernize-avoid-setjmp-longjmp)
