#include "worker/model_file.h"

#include <fmt/format.h>

#include "graph/libraries.h"
#include "graph/wire.h"
#include "support/error.h"
#include "worker/reference.h"

namespace opcliff {
namespace {

/// An hour, since the user's function may download weights.
constexpr Budget kLoading = {3600};

std::optional<Recording> recording_from(const Reply& reply) {
  if (!reply.body.contains("calls")) return std::nullopt;
  Recording recording{
      {}, reply.body.at("paths"), reply.body.at("uncompared"), reply.body.at("hidden_state")};
  for (const Json& each : reply.body["calls"]) {
    RecordedCall call{each.at("sample"), each.at("second"), {}, {}, each.at("difference")};
    for (const Json& place : each.at("outputs")) call.outputs.push_back(reply.tensors.at(place));
    for (const auto& [name, place] : each.at("written").items()) {
      call.written.emplace(name, reply.tensors.at(place));
    }
    recording.calls.push_back(std::move(call));
  }
  return recording;
}

}  // namespace

bool is_language_model(const std::string& path) {
  return path.starts_with("hf:") || fs::exists(fs::path(path) / "config.json");
}

ModelFile::ModelFile(const Guardian& guardian, const Installation& installation, std::string path,
                     const std::vector<std::string>& inputs,
                     const std::vector<std::string>& imports,
                     const std::optional<Checking>& checking)
    : path_(std::move(path)),
      decodes_(is_language_model(path_)),
      worker_(Worker::spawn(guardian, installation, installation.python)) {
  Json request = {{"do", "models.load"}, {"path", path_}, {"inputs", inputs}, {"imports", imports}};
  const Decoding decoding = checking ? checking->decoding : Decoding();
  if (decodes_) {
    request["decoding"] = {
        {"prompt", decoding.prompt}, {"steps", decoding.steps}, {"cache", decoding.cache}};
  }
  request["libraries"] = quantisation_libraries();
  worker_->on_question = [this, checking](const Json& question) {
    if (checking && checking->objection)
      objection_ = checking->objection(question.at("weight_bytes"));
    return objection_.empty();
  };
  if (checking) {
    request["checking"] = {{"recording", checking->recording},
                           {"gradients", checking->gradients},
                           {"module_file", (fs::path(guardian.scratch()) / "module.pt").string()}};
  }
  const Json loaded = ask(request).body;
  symbolic_ = loaded.at("symbolic");
  examples_ = loaded.at("examples");
}

/// "resnet" for both "models/resnet.pt2" and "file:models.py::resnet".
std::string ModelFile::id() const {
  if (decodes_) {
    const fs::path name = fs::absolute(path_.starts_with("hf:") ? path_.substr(3) : path_);
    return (name / "").lexically_normal().parent_path().filename();
  }
  return path_.starts_with("file:") ? path_.substr(path_.rfind(':') + 1)
                                    : fs::path(path_).stem().string();
}

Calling ModelFile::calling() {
  const Reply reply = ask({{"do", "models.calling"}});
  const Json& body = reply.body;
  Calling calling{.autocast = parse_dtype(body.at("autocast").get<std::string>()),
                  .module = body.at("module"),
                  .unsaved = body.at("unsaved"),
                  .imports = body.at("imports"),
                  .gives_numbers = body.at("gives_numbers"),
                  .has_dynamic_shapes = body.at("has_dynamic_shapes"),
                  .no_graph = body.at("no_graph"),
                  .cannot_export = body.at("cannot_export"),
                  .uncompared = body.at("uncompared"),
                  .decodes = decodes_};
  for (const Json& call : body.at("calls")) {
    std::vector<Input>& inputs = calling.calls.emplace_back();
    for (const Json& entry : call) inputs.push_back(input_from(entry, reply.tensors));
  }
  return calling;
}

ModelFile::~ModelFile() = default;

std::optional<Recording> ModelFile::module_calls() {
  return recording_from(ask({{"do", "models.module_calls"}}));
}

std::optional<Recording> ModelFile::program_calls() {
  return recording_from(ask({{"do", "models.program_calls"}}));
}

Reply ModelFile::ask(const Json& request) {
  Reply reply = worker_->call(request, kLoading, {}, Stage::load);
  if (!reply.failure) return reply;
  const Outcome& failure = *reply.failure;
  if (!objection_.empty()) throw Error(objection_);
  if (reply.error_kind == "model") throw Error(failure.message);
  throw Error(fmt::format(
      "cannot use {}: {}", path_,
      is_death(failure.verdict) ? "its process ended: " + headline(failure) : failure.message));
}

Model ModelFile::read(const View& view) {
  constexpr std::array kForms = {"as_is", "fixed_sizes", "decomposed"};
  const Reply reply = ask({{"do", "models.graph"},
                           {"form", kForms.at(static_cast<size_t>(view.form))},
                           {"values", view.values},
                           {"regions", view.regions},
                           {"sizes", view.largest ? "most" : "example"}});
  const Json& body = reply.body;
  Model model{{id()}, {.steps = traces_from(body.at("trace"))}};
  model.uncompared = body.at("uncompared");
  for (const Json& entry : body.at("inputs")) {
    const Input& input = model.graph.inputs.emplace_back(input_from(entry, reply.tensors));
    model.labels[input.name] = entry.at("label");
    if (input.spec.constant) model.own_names[input.name] = entry.at("own_name");
  }
  for (const Json& each : body.at("all_steps")) model.all_steps.push_back(step_from_wire(each));
  for (const Json& ref : body.at("outputs")) model.graph.outputs.push_back(ref_from_wire(ref));
  for (const Json& each : body.at("steps")) {
    const Step& step = model.graph.steps.emplace_back(step_from_wire(each));
    const Json& site = body.at("sites").at(step.name);
    model.sites[step.name] = {target_of(step), site.at("module"), site.at("class"), site.at("file"),
                              site.at("line")};
  }
  return model;
}

void ModelFile::apply(const std::vector<Patch>& patches, bool decompose) {
  Json request = {{"do", "models.patch"}, {"decompose", decompose}, {"patches", Json::array()}};
  for (const Patch& patch : patches) {
    Json entry = {{"step", patch.step}, {"steps", to_wire(Case{.steps = patch.steps}).at("steps")}};
    if (patch.output) entry["output"] = *patch.output;
    request["patches"].push_back(std::move(entry));
  }
  ask(request);
}

void ModelFile::save(const fs::path& path) {
  ask({{"do", "models.save"}, {"path", path.string()}});
}

}  // namespace opcliff
