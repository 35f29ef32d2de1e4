#include "worker/kernel_file.h"

#include <fmt/format.h>

#include "graph/edit.h"
#include "graph/kernel_step.h"
#include "graph/wire.h"
#include "support/error.h"
#include "worker/reference.h"

namespace opcliff {

std::string kernel_path(const std::string& given) {
  const std::string rest = given.starts_with("file:") ? given.substr(5) : given;
  const size_t colons = fs::exists(rest) ? std::string::npos : rest.rfind("::");
  const fs::path file = rest.substr(0, colons);
  if (!fs::is_regular_file(file)) {
    throw Error(
        fmt::format("there is no file {}; name a kernel like file:k.py::make, or a file in "
                    "KernelBench's form",
                    file.string()));
  }
  return "file:" + fs::canonical(file).string() +
         (colons == std::string::npos ? "::ModelNew" : rest.substr(colons));
}

KernelFile read_kernel(WorkerPool& pool, const std::string& python, const std::string& path,
                       const std::string& device) {
  const Json request = {{"do", "kernels.describe"}, {"path", path}, {"device", device}};
  const Reply reply =
      pool.reference_worker(python, false)->call(request, kStartUp, {}, Stage::load);
  if (const auto& failure = reply.failure) {
    if (reply.error_kind == "model") throw Error(failure->message);
    throw Error(fmt::format("cannot use {}: {}{}", path,
                            is_death(failure->verdict) ? "its process ended: " : "",
                            headline(*failure)));
  }
  const Json& body = reply.body;
  KernelFile file{{"example"},        body.at("device"),      body.at("unshared"),
                  body.at("uniform"), body.at("assumptions"), body.at("configurations")};
  Case& example = file.example;
  for (const Json& entry : body.at("inputs")) {
    example.inputs.push_back(input_from(entry, reply.tensors));
    if (example.inputs.back().differentiated) example.backward = {.chosen = true};
  }
  Construct pair{path, {}, {{kParameters, arg_from_wire(body.at("parameters"))}}};
  for (const auto& [name, value] : body.at("settings").items())
    pair.kwargs.push_back({name, arg_from_wire(value)});
  example.steps = {{.name = unused_name(example, body.at("name")),
                    .args = *arg_from_wire(body.at("args")).get<Args>(),
                    .module = std::move(pair),
                    .kernel = true}};
  example.outputs = {{example.steps[0].name}};
  return file;
}

}  // namespace opcliff
