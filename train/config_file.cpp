#include "train/config_file.h"

#include <algorithm>

#include "core/error.h"
#include "core/text.h"
#include "core/yaml.h"
#include "train/solver.h"

namespace lockstep {
namespace {

constexpr int most_files = 64;

bool is_named(const Value* type, const std::string& name) {
  return type != nullptr && lower_case(type->text) == lower_case(name);
}

/// Drops the keys of the old type of solver that the new one does not take.
void change_solver_type(Value& solver, const std::string& name) {
  const std::vector<std::string> names = SolverConfig::type_names();
  const auto type = std::ranges::find(names, lower_case(name));
  if (type == names.end()) return;
  SolverConfig wanted =
      SolverConfig::of_type(static_cast<SolverConfig::Type>(type - names.begin()));
  const Fields kept = wanted.own_fields();
  for (std::size_t i = 0; i < names.size(); ++i) {
    for (const Field& field :
         SolverConfig::of_type(static_cast<SolverConfig::Type>(i)).own_fields()) {
      const Value* value = solver.find(field.name);
      const bool stays = std::ranges::contains(kept, field.name, &Field::name);
      if (value != nullptr && !value->overridden && !stays) solver.erase(field.name);
    }
  }
}

/// Removes what the config says that a later `path=text` would contradict.
void make_way(Value& root, const std::string& path, const std::string& text) {
  Value* solver = root.find("solver");
  if (solver == nullptr) return;
  if (path == "solver.steps") solver->erase("epochs");
  if (path == "solver.epochs") solver->erase("steps");
  if (path == "solver.type") change_solver_type(*solver, text);

  Value* schedule = solver->find("schedule");
  if (schedule == nullptr || !path.starts_with("solver.schedule.")) return;
  *schedule = Schedule::spelled_out(*schedule);
  // One curve's gamma means something else to another.
  const Value* type = schedule->find("type");
  if (path == "solver.schedule.type" && type != nullptr && !is_named(type, text)) {
    std::erase_if(schedule->items,
                  [](const Value& item) { return !item.overridden && item.key != "warmup"; });
  }
}

void make_way_for(Value& root, const Value& later, const std::string& path) {
  if (!later.is(Value::Kind::map)) {
    make_way(root, path, later.text);
    return;
  }
  for (const Value& item : later.items)
    make_way_for(root, item, path.empty() ? item.key : path + "." + item.key);
}

/// Sections merge key by key. Anything else is replaced whole.
void merge(Value& base, const Value& later) {
  if (!base.is(Value::Kind::map) || !later.is(Value::Kind::map)) {
    base = later;
    return;
  }
  base.place = later.place;
  for (const Value& item : later.items) {
    Value* earlier = base.find(item.key);
    if (earlier != nullptr) {
      merge(*earlier, item);
    } else {
      base.items.push_back(item);
    }
  }
}

void lay_over(Value& root, const Path& path, int& files) {
  if (++files > most_files) {
    throw InputError("{}: 'extends' leads to more than {} files; does one extend itself?",
                     path.string(), most_files);
  }
  Value own = load_yaml(path);
  std::vector<std::string> bases;
  read_field(optional("extends", list(bases, text), ""), own, "config");
  own.erase("extends");
  for (const std::string& base : bases) lay_over(root, path.parent_path() / base, files);
  // Two runs cannot share a folder.
  if (Value* run = root.find("run")) run->erase("dir");
  make_way_for(root, own, "");
  merge(root, own);
}

}  // namespace

Path own_or_shipped(const Path& path, Console& console) {
  namespace fs = std::filesystem;
  std::error_code unreadable;
  if (path.is_absolute() || fs::exists(fs::symlink_status(path, unreadable))) return path;
  const Path name = path.lexically_normal();
  if (name.empty() || (*name.begin() != "configs" && *name.begin() != "cluster")) return path;
  const Path programs = fs::read_symlink("/proc/self/exe", unreadable).parent_path();
  // In a build folder; and in an installation or a bundle.
  for (const char* top : {"shipped", LOCKSTEP_SHIPPED_FILES}) {
    Path copy = fs::canonical(programs / top / name, unreadable);
    if (unreadable) continue;
    console.note("There is no {} here; using {}", path.string(), copy.string());
    return copy;
  }
  return path;
}

Value assemble_config(const Path& path, const std::vector<std::string>& overrides) {
  Value root;
  int files = 0;
  lay_over(root, path, files);
  apply_overrides(root, overrides);
  return root;
}

void apply_overrides(Value& root, const std::vector<std::string>& overrides) {
  for (const std::string& argument : overrides) {
    const std::size_t equals = argument.find('=');
    make_way(root, argument.substr(0, equals), argument.substr(equals + 1));
    apply_override(root, argument);
  }
}

}  // namespace lockstep
