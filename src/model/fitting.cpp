#include "model/fitting.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "graph/calls.h"
#include "graph/edit.h"
#include "graph/sweep.h"
#include "support/error.h"
#include "support/text.h"

namespace opcliff {
namespace {

std::string port_text(const Port& port, bool bounded) {
  std::vector<std::string> sizes;
  for (const int64_t size : port.shape.value_or(Shape()))
    sizes.push_back(size < 0 ? "any" : std::to_string(size));
  return fmt::format("{}{}[{}]", bounded ? "at most " : "", port.dtype ? name(*port.dtype) : "",
                     port.shape ? join(sizes, ",") : "any shape");
}

/// A format may hold floats in another precision, and a runtime may document others.
bool takes_dtype(const Port& port, Dtype dtype, const Rules& rules) {
  if (!port.dtype || *port.dtype == dtype || (is_float(*port.dtype) && is_float(dtype)))
    return true;
  const auto others = rules.substitutes.find(dtype);
  return others != rules.substitutes.end() && std::ranges::count(others->second, *port.dtype) > 0;
}

bool takes_shape(const Port& port, const Shape& shape, bool bounded, bool scalars_as_vectors) {
  if (!port.shape || (shape.empty() && scalars_as_vectors && *port.shape == Shape{1})) return true;
  return std::ranges::equal(*port.shape, shape, [&](int64_t own, int64_t size) {
    return own < 0 || own == size || (bounded && own > size);
  });
}

/// For each of `wanted`, its place in `given`: that of its name, or else the first that is left.
/// Nothing if some must go by order, and there is not one left for each.
std::optional<std::vector<size_t>> by_name_or_order(const std::vector<std::string>& wanted,
                                                    const std::vector<std::string>& given) {
  std::vector<size_t> places;
  std::vector<size_t> left(given.size());
  std::iota(left.begin(), left.end(), 0);
  for (const std::string& each : wanted) {
    const bool named = !each.empty() && std::ranges::count(given, each) == 1 &&
                       std::ranges::count(wanted, each) == 1;
    places.push_back(named ? static_cast<size_t>(std::ranges::find(given, each) - given.begin())
                           : SIZE_MAX);
    std::erase(left, places.back());
  }
  const auto unnamed = std::ranges::count(places, SIZE_MAX);
  if (unnamed > 0 && unnamed != std::ssize(left)) return std::nullopt;
  auto next = left.begin();
  for (size_t& place : places) place = place == SIZE_MAX ? *next++ : place;
  return places;
}

std::string names_text(std::vector<std::string> names, std::string_view noun) {
  const std::string count = plural(std::ssize(names), noun);
  std::erase(names, "");
  return names.empty() ? count : fmt::format("{} ({})", count, one_line(join(names, ", "), 300));
}

/// "logits" for both "result['logits']" and "result.logits".
std::string last_key(const std::string& path) {
  const std::string key = path.ends_with("']") ? path.substr(0, path.size() - 2) : path;
  const size_t start = key.find_last_of(".'");
  return start == std::string::npos || key.ends_with(']') ? "" : key.substr(start + 1);
}

/// Lower-case words joined by `_`, as exporters spell a path: "heads_0" for "['Heads'][0]".
std::string flat_name(const std::string& path) {
  std::string words;
  for (const unsigned char each : path)
    words += std::isalnum(each) != 0 ? static_cast<char>(std::tolower(each)) : ' ';
  std::vector<std::string> parts = split(words, ' ');
  std::erase(parts, "");
  return join(parts, "_");
}

/// The file's name for the part of the result at this path: the whole path, or else its last key.
std::string output_name(const std::string& path, const std::vector<std::string>& outputs) {
  const auto whole = std::ranges::find_if(outputs, [&](const std::string& each) {
    // A name of digits alone is one that an exporter has made up, and no position.
    return each.find_first_not_of("0123456789") != std::string::npos &&
           flat_name(path) == "result_" + flat_name(each);
  });
  return whole == outputs.end() ? last_key(path) : *whole;
}

/// The parts of one argument may be named by its position and their keys, as args_0_mask is. They
/// are then matched among themselves by those keys, since a dict's order means nothing.
void match_keys(const std::vector<std::string>& ports, std::vector<std::string>& arguments) {
  std::map<std::string, std::vector<std::pair<size_t, std::string>>> keys;
  for (size_t i = 0; i < ports.size(); ++i) {
    const std::vector<std::string> words = split(flat_name(ports[i]), '_');
    if (words.size() > 2 && words[0] == "args")
      keys[words[1]].emplace_back(i, "_" + join({words.begin() + 2, words.end()}, "_"));
  }
  for (auto& [position, group] : keys) {
    // The longest key chooses first, as a name that ends in it may end in a shorter one too.
    std::ranges::stable_sort(group, std::greater(),
                             [](const auto& each) { return each.second.size(); });
    std::vector<size_t> open;
    for (const auto& [port, key] : group) open.push_back(port);
    for (const auto& each : group) {
      const auto holder = std::ranges::find_if(
          open, [&](size_t other) { return flat_name(arguments[other]).ends_with(each.second); });
      if (holder == open.end()) continue;
      std::swap(arguments[each.first], arguments[*holder]);
      std::erase(open, each.first);
    }
  }
}

void fit_outputs(Artifact& file, const ArtifactFacts& facts, const StudiedModel& subject) {
  const Case& graph = subject.fixed.graph;
  std::vector<std::string> results(graph.outputs.size());
  for (size_t i = 0; i < std::min(results.size(), subject.paths.size()); ++i)
    results[i] = output_name(subject.paths[i], facts.outputs);
  // A model with no graph does not say beforehand how many it has.
  if (results.empty()) return;
  const auto writes =
      static_cast<size_t>(std::ranges::count_if(subject.state.written, [&](const auto& name) {
        return !find_input(graph, name)->spec.constant;
      }));
  file.returns_writes = writes > 0 && facts.outputs.size() == results.size() + writes;
  if (facts.outputs.size() != results.size() && !file.returns_writes) {
    throw Error(fmt::format(
        "it gives {}, and the model {}; wrap the model so that it returns what the file does",
        names_text(facts.outputs, "output"), names_text(results, "tensor")));
  }
  const auto writes_at = static_cast<ptrdiff_t>(facts.writes_first ? 0 : results.size());
  const size_t returned = file.returns_writes ? writes : 0;
  results.insert(results.begin() + writes_at, returned, "");
  file.outputs = by_name_or_order(results, facts.outputs).value();
  if (facts.writes_first)
    std::ranges::rotate(file.outputs, file.outputs.begin() + static_cast<ptrdiff_t>(returned));
}

}  // namespace

const Backend& backend_for_file(const fs::path& file, const std::vector<Backend>& backends) {
  std::set<std::string> extensions;
  const Backend* best = nullptr;
  const auto rank = [](const Backend& each) {
    return std::tuple(!each.problem.empty(), each.only_converts, each.precision != "fp32",
                      each.device != "cpu");
  };
  for (const Backend& each : backends) {
    if (!each.artifact.empty()) extensions.insert(each.artifact);
    if (each.artifact.empty() || each.artifact != file.extension()) continue;
    if (best == nullptr || rank(each) < rank(*best)) best = &each;
  }
  if (best != nullptr) return *best;
  throw Error(fmt::format("--artifact takes {} files, not {}",
                          join({extensions.begin(), extensions.end()}, ", "), file.string()));
}

Artifact fit_file(const fs::path& file, const ArtifactFacts& facts, const StudiedModel& subject,
                  const Rules& rules) try {
  Case called = subject.fixed.graph;
  const auto& calls = subject.calling.calls;
  if (calls.size() > 1) called.later_calls.assign(calls.begin() + 1, calls.end());
  std::vector<std::string> arguments;
  for (const Input& input : calls.empty() ? called.inputs : calls[0]) {
    if (!input.spec.constant) arguments.push_back(input.name);
  }
  std::vector<std::string> ports;
  for (const Port& port : facts.inputs) ports.push_back(port.name);
  const auto places = by_name_or_order(ports, arguments);
  if (!places) {
    throw Error(fmt::format("it takes {}, and the model {}", names_text(ports, "input"),
                            names_text(arguments, "input")));
  }
  Artifact fitted{fs::absolute(file)};
  for (const size_t place : *places) fitted.inputs.push_back(arguments[place]);
  match_keys(ports, fitted.inputs);
  // An exporter drops only an input that nothing reads.
  const Case used = pruned(subject.fixed.graph);
  for (const std::string& each : arguments) {
    if (std::ranges::count(fitted.inputs, each) == 0 &&
        (find_input(used, each) != nullptr || !subject.calling.no_graph.empty()))
      throw Error(fmt::format("it has no input {}, which the model reads", each));
  }
  if (const std::string misfit = misfit_of(fitted, facts, called, rules); !misfit.empty())
    throw Error(misfit);
  fit_outputs(fitted, facts, subject);
  return fitted;
} catch (const Error& misfit) {
  throw Error(fmt::format("{} does not fit the model: {}", file.string(), misfit.what()));
}

std::string misfit_of(const Artifact& file, const ArtifactFacts& facts, const Case& c,
                      const Rules& rules) {
  for (int run = 0; run < calls_of(c) * samples_of(c); ++run) {
    const int call = run % calls_of(c);
    const std::vector<Input> inputs = inputs_in_call(c, call);
    for (size_t i = 0; i < facts.inputs.size(); ++i) {
      const Port& port = facts.inputs[i];
      const auto input = std::ranges::find(inputs, file.inputs[i], &Input::name);
      if (input == inputs.end())
        return fmt::format("the model has no input {} here", file.inputs[i]);
      const TensorType type{input->spec.type.dtype, shape_at(*input, run / calls_of(c))};
      if (takes_dtype(port, type.dtype, rules) &&
          takes_shape(port, type.shape, facts.bounded, rules.scalars_as_vectors || input->number))
        continue;
      return fmt::format("its input {} is {}, and the model's {} is {}{}",
                         port.name.empty() ? std::to_string(i) : one_line(port.name, 100),
                         port_text(port, facts.bounded), input->name, type_text(type),
                         call > 0 ? fmt::format(" in call {}", call + 1) : "");
    }
  }
  return {};
}

}  // namespace opcliff
