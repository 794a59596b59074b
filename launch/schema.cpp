#include "launch/schema.h"

#include <fmt/ranges.h>

#include <cctype>
#include <map>
#include <nlohmann/json.hpp>

#include "launch/sections.h"

// Each keyword of JSON Schema bears only on values of its own type, so one object can describe a
// key that takes a number or a list of them.
namespace lockstep {
namespace {

using Json = nlohmann::json;
using Kind = Form::Kind;

constexpr const char* layers = "model.layers";
// Some YAML readers take 1e-3 for text, and others 10_000.
constexpr const char* numeral = R"(^[-+]?([0-9][0-9_]*\.?[0-9_]*|\.[0-9_]+)([eE][-+]?[0-9]+)?$)";

/// Patterns have no flag for letter case.
std::string any_case(const std::vector<std::string>& words) {
  std::string pattern;
  for (const char letter : fmt::format("{}", fmt::join(words, "|"))) {
    const auto upper = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
    pattern += upper == letter ? std::string{letter} : std::string{'[', letter, upper, ']'};
  }
  return "^(" + pattern + ")$";
}

void allow(Json& schema, const std::string& type) {
  if (!schema.contains("type")) return;
  Json& types = schema["type"];
  if (!std::ranges::contains(types, Json(type))) types.push_back(type);
}

Json reference(const std::string& name) { return {{"$ref", "#/definitions/" + name}}; }
Json with_key(const std::string& name) { return {{"required", Json::array({name})}}; }
Json where(const std::string& name, const Json& schema) {
  return {{"properties", {{name, schema}}}};
}
Json list_of(const Json& item) { return {{"type", {"array"}}, {"items", item}, {"minItems", 1}}; }
Json closed(const Json& properties) {
  return {
      {"type", {"object", "null"}}, {"properties", properties}, {"additionalProperties", false}};
}

Json as_json(const Value& value) {
  if (value.is(Value::Kind::list)) {
    Json all = Json::array();
    for (const Value& any : value.items) all.push_back(as_json(any));
    return all;
  }
  const Json parsed = Json::parse(value.text, nullptr, false);
  return parsed.is_number() || parsed.is_boolean() ? parsed : Json(value.text);
}

class Writer {
 public:
  void add(const Section& section) {
    if (section.type.empty()) {
      sections_[section.path] = form_of(section.fields);
    } else {
      types_[section.path].push_back({section.type, section.text, form_of(section.fields)});
    }
  }

  Json cluster() { return of_section(sections_.at(""), ""); }

  Json config() {
    Json all{{"extends", of_form({.kind = Kind::list, .item = {{Kind::text}}}, "extends")}};
    all["extends"]["description"] = "Configs to start from, relative to this one's folder.";
    for (const auto& [path, form] : sections_) {
      if (!path.contains('.')) all[path] = of_form({}, path);
    }
    complete_model(all["model"]["properties"]);
    Json schema = closed(all);
    schema["type"] = "object";
    schema["if"] = with_key("extends");
    schema["else"] = whole_config();
    schema["definitions"] = definitions_;
    return schema;
  }

 private:
  struct Type {
    std::string name;
    std::string summary;
    Form form;
  };

  Json of_form(const Form& form, const std::string& path) {
    // In a block, any value may come from a $parameter.
    const std::string or_parameter = path.starts_with(layers) ? R"(|\$)" : "";
    const std::string truth = any_case({"true", "false", "yes", "no", "on", "off"}) + or_parameter;
    Json schema = Json::object();
    switch (form.kind) {
      case Kind::any:
        if (sections_.contains(path)) schema = of_section(sections_.at(path), path);
        break;
      case Kind::whole:
      case Kind::number:
        schema = {{"type", {form.kind == Kind::whole ? "integer" : "number", "string"}},
                  {"pattern", numeral + or_parameter}};
        if (form.least > -no_limit) schema["minimum"] = form.least;
        if (form.most < no_limit) schema["maximum"] = form.most;
        break;
      case Kind::flag:
        return {{"type", {"boolean", "string"}}, {"pattern", truth}};
      case Kind::text:
        return {{"type", {"string", "number", "boolean"}}};
      case Kind::choice:
        // Editors offer the first, and the second takes any letter case.
        return {{"type", {"string"}},
                {"anyOf",
                 {{{"enum", form.names}}, {{"pattern", any_case(form.names) + or_parameter}}}}};
      case Kind::list:
        schema = of_form(form.item.front(), path);
        schema.update({{"items", schema}, {"minItems", 1}});
        allow(schema, "array");
        break;
      case Kind::section:
        return of_section(form, path);
      case Kind::switchable:
        schema = of_section(form, path);
        schema.update({{"type", {"object", "boolean", "string"}}, {"pattern", truth}});
        break;
    }
    return schema;
  }

  Json of_keys(const Form& section, const std::string& path) {
    Json all = Json::object();
    for (const auto& [name, expected, meaning, required, initial, form] : section.keys) {
      Json& key = all[name] =
          of_form(*form, path.empty() ? name : fmt::format("{}.{}", path, name));
      if (!required) allow(key, "null");
      key["description"] =
          fmt::format("{}{}Takes {}.", meaning, meaning.empty() ? "" : " ", expected);
      if (!required && (initial.is(Value::Kind::scalar) || initial.is(Value::Kind::list))) {
        key["default"] = as_json(initial);
      }
    }
    return all;
  }

  /// Its `type` may be left to a config that it extends, so then it takes the keys of every type.
  Json of_section(const Form& form, const std::string& path) {
    const Json common = of_keys(form, path);
    Json schema = closed(common);
    if (!types_.contains(path)) return schema;
    for (const Type& type : types_.at(path)) {
      Json own = of_keys(type.form, path);
      for (const auto& [name, key] : own.items()) {
        schema["properties"].emplace(name, Json{{"description", key["description"]}});
      }
      for (const auto& [name, key] : common.items()) own[name] = Json::object();
      Json& definition = definitions_[path + "." + type.name];
      definition = {{"properties", own}, {"additionalProperties", false}};
      if (!type.summary.empty()) definition["description"] = type.summary;

      Json is_it = where("type", {{"type", "string"}, {"pattern", any_case({type.name})}});
      is_it.update(with_key("type"));
      schema["allOf"].push_back({{"if", is_it}, {"then", reference(path + "." + type.name)}});
    }
    if (path == "solver.schedule") {  // It may be just a type.
      schema["anyOf"] = common["type"]["anyOf"];
      allow(schema, "string");
    }
    return schema;
  }

  /// The keys that model.fields() leaves to the layers' own reader.
  void complete_model(Json& keys) {
    Json& layer = definitions_["layer"] = of_section(sections_.at(layers), layers);
    // Any other type is a block, whose parameters are its keys.
    layer.update({{"type", "object"}, {"properties", of_keys(sections_.at(layers), layers)}});
    layer.update(with_key("type"));
    layer.erase("additionalProperties");
    layer["properties"]["type"]["anyOf"].push_back(Json::object());

    const Json list = list_of(reference("layer"));
    keys["layers"] = list;
    keys["layers"]["description"] = "Each reads the one before it, unless it has `from`.";
    const Json block = closed({{"parameters", {{"type", {"object", "null"}}}}, {"layers", list}});
    keys["blocks"].update({{"type", {"object", "null"}}, {"additionalProperties", block}});
    Json defaults;
    for (const Type& type : types_.at(layers))
      defaults[type.name] = closed(of_keys(type.form, layers));
    keys["defaults"].update(closed(defaults));
  }

  /// What more can be asked of a config that extends none.
  Json whole_config() {
    Json schema{{"required", {"model", "solver"}}};
    for (const char* path : {"model", "solver"}) {
      Json& section = schema["properties"][path] = {{"type", "object"}};
      for (const Form::Key& key : sections_.at(path).keys) {
        if (key.required) section["required"].push_back(key.name);
      }
    }
    const Json known_types = of_keys(sections_.at(layers), layers)["type"];
    schema["properties"]["model"].update(
        {{"if", with_key("blocks")},
         {"else", where("layers", {{"items", where("type", known_types)}})}});
    schema["properties"]["solver"].update(
        {{"if", with_key("type")}, {"else", reference("solver." + types_.at("solver")[0].name)}});
    return schema;
  }

  std::map<std::string, Form> sections_;
  std::map<std::string, std::vector<Type>> types_;
  Json definitions_;
};

}  // namespace

void run_schema(bool cluster, Context context) {
  Writer writer;
  (cluster ? visit_cluster_sections
           : visit_config_sections)([&](const Section& section) { writer.add(section); });
  Json schema = cluster ? writer.cluster() : writer.config();
  schema["$schema"] = "http://json-schema.org/draft-07/schema#";
  schema["title"] = cluster ? "A Lockstep cluster file" : "A Lockstep training config";
  context.console.result("{}", schema.dump(2));
}

}  // namespace lockstep
