#pragma once

#include <string>
#include <vector>

#include "comm/world.h"
#include "core/console.h"
#include "train/config.h"

// The subcommands, a file each. Every rank calls the one that was chosen.
namespace lockstep {

struct Context {
  World& world;
  Console& console;
};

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
  bool json = false;
};
void run_bench(const BenchArguments& arguments, Context context);

struct EvalArguments {
  std::string model;
  std::string data;
  std::string device = "auto";
  int batch_size = 128;
  bool json = false;
};
void run_eval(const EvalArguments& arguments, Context context);

struct DataArguments {
  std::string path;
  std::vector<std::string> idx;
  std::string name;
  std::string mirror;
  bool json = false;
};
void run_data_create(const DataArguments& arguments, Context context);
void run_data_info(const DataArguments& arguments, Context context);
void run_data_get(const DataArguments& arguments, Context context);

void run_keys(Context context);

}  // namespace lockstep
