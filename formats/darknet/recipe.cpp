#include "formats/darknet/recipe.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "formats/ini.h"

namespace lockstep::darknet {
namespace {

Fields fields_of(Distortion& distortion) {
  return {optional("angle", number(distortion.angle, -no_limit), ""),
          optional("saturation", number(distortion.saturation, 1e-3), ""),
          optional("exposure", number(distortion.exposure, 1e-3), "")};
}

/// For what is approximate anyway.
double rounded(double amount) { return std::round(amount * 1e4) / 1e4; }

/// Darknet draws a factor between this and its inverse.
double lower(double factor) { return std::min(factor, 1 / factor); }

}  // namespace

Recipe::Recipe(const Value& net) : place_(net.place) {
  int inputs = 0;
  int min_crop = 0;
  int max_crop = 0;
  const Fields fields{
      optional("channels", integer(picture_.channels, 0), ""),
      optional("height", integer(picture_.extent.height, 0), ""),
      optional("width", integer(picture_.extent.width, 0), ""),
      optional("inputs", integer(inputs, 0), ""),
      optional("batch", integer(batch_, 1), ""),
      optional("subdivisions", integer(subdivisions_, 1), ""),
      optional("max_batches", integer(max_batches_, 0), ""),
      optional("learning_rate", number(rate_, 0), ""),
      optional("momentum", number(momentum_, 0, 1), ""),
      optional("decay", number(decay_, 0), ""),
      optional("adam", integer(adam_, 0), ""),
      optional("B1", number(betas_[0], 0, 1), ""),
      optional("B2", number(betas_[1], 0, 1), ""),
      optional("eps", number(eps_, 0), ""),
      optional("policy", choice(policy_, {"constant", "step", "steps", "exp", "poly", "sigmoid"}),
               ""),
      optional("burn_in", integer(burn_in_, 0), ""),
      optional("power", number(power_, 0), ""),
      optional("step", integer(step_, 1), ""),
      optional("scale", number(scale_, 0), ""),
      optional("gamma", number(gamma_, -no_limit), ""),
      optional("steps", list(steps_, [](int& step) { return integer(step, -no_limit); }), ""),
      optional("scales", list(scales_, [](double& scale) { return number(scale, 0); }), ""),
      optional("min_crop", integer(min_crop, 1), ""),
      optional("max_crop", integer(max_crop, 1), ""),
      optional("min_ratio", number(min_ratio_, 1e-3), ""),
      optional("max_ratio", number(max_ratio_, 1e-3), ""),
      optional("aspect", number(aspect_, 1e-3, 1e3), ""),
      optional("hue", number(distortion_.hue, 0), ""),
      optional("center", integer(center_, 0), ""),
      optional("random", integer(random_, 0), ""),
      only_off("time_steps", "Lockstep has no recurrent layers"),
      only_off("notruth", "Lockstep trains on labels or targets"),
      only_off("clip", "no solver clips the weights; remove it"),
  };
  // Darknet does not read `seen` either.
  read_ini_fields(fields + fields_of(distortion_) + ignored({"seen"}), net);

  const double size = static_cast<double>(picture_.extent.area()) * picture_.channels;
  if (size == 0) picture_ = {inputs};
  if (size == 0 ? inputs == 0 : inputs != 0 && inputs != size) {
    throw InputError("{}: [net]: expected either height, width and channels, or inputs", place_);
  }
  if (subdivisions_ > batch_) {
    throw InputError("{}: [net]: subdivisions={} is more than batch={}", place_, subdivisions_,
                     batch_);
  }
  if (policy_ == Policy::steps && (steps_.empty() || steps_.size() != scales_.size())) {
    throw InputError("{}: [net]: policy=steps needs a scale for each step, but has {} for {}",
                     place_, scales_.size(), steps_.size());
  }
  const double width = picture_.extent.width;
  if (min_ratio_ == 0) min_ratio_ = min_crop == 0 ? 1 : min_crop / width;
  if (max_ratio_ == 0) max_ratio_ = max_crop == 0 ? 2 : max_crop / width;
  if (min_ratio_ > max_ratio_) std::swap(min_ratio_, max_ratio_);
}

void Recipe::read_crop(const Value& section) {
  Extent& crop = crop_.emplace();
  Distortion distortion;
  double shift = 0;
  const Fields fields{optional("crop_height", integer(crop.height, 1, picture_.extent.height), ""),
                      optional("crop_width", integer(crop.width, 1, picture_.extent.width), ""),
                      optional("noadjust", integer(noadjust_, 0), ""),
                      optional("shift", number(shift, -no_limit), "")};
  // Darknet's loader has mirrored half of the pictures already.
  read_ini_fields(fields + fields_of(distortion) + ignored({"flip"}), section);
  crop_distorts_ =
      shift != 0 || distortion.angle != 0 || distortion.saturation != 1 || distortion.exposure != 1;
}

double Recipe::norm_momentum() const { return rounded(1 - std::pow(0.99, subdivisions_)); }

void Recipe::write_data(Imported& imported) const {
  if (picture_.flat() || (picture_.channels != 1 && picture_.channels != 3)) return;
  const auto set = [&](const Setting& setting) { put(imported.config, place_, setting); };
  const Extent& extent = picture_.extent;
  if (picture_.channels == 3) set({"data.channel_order", "rgb"});
  set({"data.resize", extent});
  if (crop_) set({"data.crop_rounding", "down"});
  const bool centred = crop_ && noadjust_ == 0;  // [crop] maps 0 to 1 onto -1 to 1.
  set({"data.normalize.mean", std::vector{centred ? 127.5 : 0}});
  set({"data.normalize.std", std::vector{centred ? 127.5 : 255}});
  write_augmentation(imported);
}

void Recipe::write_augmentation(Imported& imported) const {
  const auto set = [&](const std::string& key, const auto& value) {
    put(imported.config, place_, {"data.augment." + key, value});
  };
  std::vector<std::string> approximate;
  if (center_ == 0 && (min_ratio_ != 1 || max_ratio_ != 1 || aspect_ != 1)) {
    const double kept =
        static_cast<double>(input().extent.area()) / static_cast<double>(picture_.extent.area());
    const auto share = [&](double ratio) { return rounded(std::min(1.0, kept / (ratio * ratio))); };
    set("random_resized_crop.scale", std::vector{share(max_ratio_), share(min_ratio_)});
    set("random_resized_crop.ratio",
        std::vector{rounded(lower(aspect_)), rounded(1 / lower(aspect_))});
    approximate.emplace_back(
        "min_crop, max_crop and aspect become random_resized_crop, which draws the box's area and "
        "not the picture's side, and stays inside the picture");
  } else if (center_ == 0 || crop_) {
    set("random_crop", true);
  }
  set("flip", true);
  if (distortion_.exposure != 1)
    set("color_jitter.brightness", rounded(1 - lower(distortion_.exposure)));
  if (distortion_.saturation != 1)
    set("color_jitter.saturation", rounded(1 - lower(distortion_.saturation)));
  if (distortion_.hue != 0) set("color_jitter.hue", std::min(distortion_.hue, 0.5));
  if (distortion_.exposure != 1 || distortion_.saturation != 1) {
    approximate.emplace_back(
        "exposure and saturation become color_jitter, whose factors lie evenly about 1 and not "
        "between a number and its inverse");
  }
  if (distortion_.angle != 0 && center_ == 0)
    approximate.emplace_back("angle (rotation) is left out");
  if (random_ != 0) approximate.emplace_back("random (a changing input size) is left out");
  if (crop_distorts_) {
    approximate.emplace_back(
        "[crop]'s angle, saturation, exposure and shift are left out, as in Darknet on a CPU");
  }
  for (const std::string& difference : approximate) {
    imported.notes.push_back(fmt::format("{}: augmentation: {}", place_, difference));
  }
}

Value Recipe::schedule() const {
  const auto curve = [&]() -> Settings {
    switch (policy_) {
      case Policy::step:
        return {{"type", "step"}, {"step_size", step_}, {"gamma", scale_}};
      case Policy::steps: {
        // Darknet stops at the first step not yet reached, and its batches count from 1.
        std::vector<int> milestones = steps_;
        int reached = 1;
        for (int& step : milestones) step = reached = std::max(reached, step);
        return {{"type", "multistep"}, {"milestones", milestones}, {"scales", scales_}};
      }
      case Policy::exp:
        return {{"type", "exp"}, {"gamma", gamma_}};
      case Policy::poly:
        return {{"type", "poly"}, {"power", power_}};
      case Policy::sigmoid:
        return {{"type", "sigmoid"}, {"step_size", step_}, {"gamma", -gamma_}};
      default:
        return {{"type", "constant"}};
    }
  };
  Value section = to_section(place_, curve());
  put(section, place_, {"offset", 1});
  if (burn_in_ > 0) {
    put(section, place_, {"burn_in", burn_in_});
    put(section, place_, {"burn_in_power", power_});
  }
  return section;
}

void Recipe::write_solver(Imported& imported) const {
  const auto set = [&](const std::string& key, const auto& value) {
    put(imported.config, place_, {"solver." + key, value});
  };
  const auto note = [&](std::string_view text) {
    imported.notes.push_back(fmt::format("{}: {}", place_, text));
  };
  const int pass = batch_ / subdivisions_;
  set("type", adam_ != 0 ? "adam" : "sgd");
  set("batch_size", pass * subdivisions_);
  if (subdivisions_ > 1) set("micro_batch_size", pass);
  if (max_batches_ > 0) set("steps", max_batches_);
  set("lr", rate_);
  if (adam_ != 0) {
    set("betas", betas_);
    set("eps", eps_ / (pass * subdivisions_));  // Darknet's gradient is the sum over the batch.
    note("Darknet uses adam=1 only on a GPU; the config follows that");
  } else {
    set("momentum", momentum_);
  }
  set("weight_decay", decay_);
  if (policy_ != Policy::constant || burn_in_ > 0) set("schedule", schedule());

  if (batch_ == 1) note("batch=1 is a setting for testing; to train, set solver.batch_size");
  if (max_batches_ == 0) note("without max_batches Darknet never stops; set solver.steps");
  if (policy_ == Policy::sigmoid) {
    note("policy=sigmoid follows its formula throughout; Darknet's overflows before 'step'");
  }
}

}  // namespace lockstep::darknet
