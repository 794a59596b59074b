#include "data/kept_rows.h"

#include <algorithm>
#include <cstring>

namespace lockstep {
namespace {

std::size_t targets_of(const Preparation& preparation) {
  return preparation.labels && preparation.labels->by_targets ? preparation.labels->classes : 0;
}

}  // namespace

KeptRows::KeptRows(Index samples, const Preparation& preparation)
    : row_bytes_(preparation.input.size() * sizeof(float)),
      row_targets_(targets_of(preparation)),
      labels_(samples, padding_label),
      pixels_(static_cast<std::byte*>(::operator new(samples* row_bytes_))),
      targets_(samples * row_targets_) {}

std::size_t KeptRows::bytes(Index samples, const Preparation& preparation) {
  return samples * (preparation.input.size() + targets_of(preparation) + 1) * sizeof(float);
}

void KeptRows::keep(Range samples, SampleMaker& maker) {
  for (Index sample = samples.begin; sample < samples.end; ++sample) {
    if (labels_[sample] != padding_label) continue;
    const RowInfo info =
        maker.make(sample, -1, 0, {pixels_.get() + sample * row_bytes_, row_bytes_});
    std::ranges::copy(maker.targets(), targets_.data() + sample * row_targets_);
    labels_[sample] = info.label;
  }
}

void KeptRows::copy(Range samples, Index row, std::span<RowInfo> rows, std::span<std::byte> pixels,
                    std::span<float> targets) const {
  for (Index i = 0; i < samples.size(); ++i) rows[row + i] = {.label = labels_[samples.begin + i]};
  std::memcpy(&pixels[row * row_bytes_], pixels_.get() + samples.begin * row_bytes_,
              samples.size() * row_bytes_);
  std::copy_n(targets_.data() + samples.begin * row_targets_, samples.size() * row_targets_,
              targets.data() + row * row_targets_);
}

}  // namespace lockstep
