#pragma once

#include <string>
#include <vector>

#include "data/create/pictures.h"
#include "launch/context.h"
#include "train/inference.h"
#include "train/model_file.h"

// The subcommands, a file each. Every rank calls the one that was chosen.
namespace lockstep {

struct ConfigArguments {
  std::string path;
  std::vector<std::string> overrides;

  /// Each rank reads the file for itself, and they must find the same.
  Config load(World& world) const;
};

void run_check(const ConfigArguments& arguments, Context context);

struct BenchArguments {
  ConfigArguments config;
  double seconds = 3;
  bool loader = false;
  bool profile = false;
  bool json = false;
};
void run_bench(const BenchArguments& arguments, Context context);

/// A model, with the device and the options to run it by.
struct LoadedModel {
  std::string path;
  Model model;
  Device device;
  Inference::Options options{};
};

struct ModelArguments {
  std::string path;
  std::string device = "auto";
  std::string precision = "fp32";
  int batch_size = 0;  ///< 0 if left out.

  /// Each rank reads the file for itself, and they must find the same.
  LoadedModel load(Context context) const;
};

struct EvalArguments {
  ModelArguments model;
  std::string data;
  bool json = false;
};
void run_eval(const EvalArguments& arguments, Context context);

struct PredictArguments {
  ModelArguments model;
  std::vector<std::string> inputs;
  std::string output;
  std::string classes;
  std::vector<std::string> ignored;
  int top = 1;
};
void run_predict(const PredictArguments& arguments, Context context);

struct DataArguments {
  std::string path;
  std::vector<std::string> idx;
  std::vector<std::string> cifar;
  std::string folder;
  std::string list;
  std::string csv;
  std::string fann;
  std::string label;
  std::vector<std::string> targets;
  std::vector<std::string> ignored;
  std::string root;
  std::string classes;
  PictureStorage storage;
  std::string name;
  std::string mirror;
  bool json = false;
};
void run_data_create(const DataArguments& arguments, Context context);
void run_data_info(const DataArguments& arguments, Context context);
void run_data_get(const DataArguments& arguments, Context context);

struct LaunchArguments {
  ConfigArguments config;
  std::string cluster;
  bool dry_run = false;
};

ExitStatus run_launch(const LaunchArguments& arguments, Context context);

struct DoctorArguments {
  std::string device = "auto";
  std::string collective = "auto";
  double timeout = 60;
};

void run_doctor(const DoctorArguments& arguments, Context context);

void run_keys(Context context);

/// "lockstep 1.2.3"
std::string program_version();

}  // namespace lockstep
