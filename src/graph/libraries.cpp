#include "graph/libraries.h"

#include <algorithm>

#include "graph/regions.h"

namespace opcliff {
namespace {

const std::string* library_of(std::string_view op) {
  for (const auto& [space, module] : quantisation_libraries()) {
    if (op.starts_with(space) && op.substr(space.size()).starts_with("::")) return &module;
  }
  return nullptr;
}

}  // namespace

const std::map<std::string, std::string>& quantisation_libraries() {
  static const std::map<std::string, std::string> kLibraries = {
      {"quantized_decomposed", "torch.ao.quantization.fx._decomposed"},
      {"torchao", "torchao.quantization.quant_primitives"}};
  return kLibraries;
}

bool is_of_quantisation(std::string_view op) { return library_of(op) != nullptr; }

std::string_view everyday_name(std::string_view op) {
  return base_name(is_of_quantisation(op) ? op.substr(op.find("::") + 2) : op);
}

std::vector<std::string> imports_of(const Case& c) {
  std::vector<std::string> imports = c.imports;
  for (const Step* step : all_steps(c.steps)) {
    const std::string* library = library_of(step->op);
    if (library != nullptr && std::ranges::count(imports, *library) == 0)
      imports.insert(imports.begin(), *library);
  }
  return imports;
}

bool is_quantised(const Case& c) {
  const std::vector<std::string> imports = imports_of(c);
  return std::ranges::any_of(quantisation_libraries(), [&](const auto& library) {
    return std::ranges::count(imports, library.second) > 0;
  });
}

}  // namespace opcliff
