#include "worker/reference.h"

#include <algorithm>

#include "graph/sweep.h"
#include "graph/wire.h"
#include "ops/operator.h"
#include "oracle/limits.h"
#include "oracle/lineage.h"
#include "support/clock.h"
#include "support/log.h"

namespace opcliff {
namespace {

/// The oracle may ask for dozens of runs. Together they get this many times the limit of one.
constexpr double kRequestsOfPatience = 4;

std::vector<TensorType> types_from(const Json& list) {
  std::vector<TensorType> types;
  for (const Json& type : list) types.push_back(type_from_wire(type));
  return types;
}

Json arithmetic_json(const Arithmetic& arithmetic) {
  constexpr std::array kRoundings = {"exact", "rounded", "quotient", "smooth", "saturating"};
  constexpr std::array kInners = {"nothing", "terms", "steps"};
  constexpr std::array kTerms = {"values",     "products",     "squares",
                                 "deviations", "exponentials", "logarithms"};
  return {{"rounding", kRoundings.at(static_cast<size_t>(arithmetic.rounding))},
          {"inner", kInners.at(static_cast<size_t>(arithmetic.inner))},
          {"length", arithmetic.length},
          {"terms", kTerms.at(static_cast<size_t>(arithmetic.terms))},
          {"root", arithmetic.root},
          {"undivided", arithmetic.undivided},
          {"kinks", arithmetic.kinks}};
}

Json limits_json() {
  return {{"round_value_step", kRoundValueStep}, {"tail_ulps", kTailUlps},
          {"most_terms_tried", kMostTermsTried}, {"longest_sum_tried", kLongestSumTried},
          {"most_of_sum_lost", kMostOfSumLost},  {"worst_sum_per_typical", kWorstSumPerTypical},
          {"overflow_margin", kOverflowMargin},  {"nudge_share", kNudgeShare},
          {"least_nudge", kLeastNudge}};
}

/// The operators that have each trait that a worker acts on. A module may call any of them.
const Json& traits_json() {
  static const Json kNames = {{"writes_silently", ops::names_with(ops::kWritesSilently)},
                              {"trusts_shapes", ops::names_with(ops::kTrustsShapes)},
                              {"reads_strides", ops::names_with(ops::kReadsStrides)},
                              {"quantises", ops::names_with(ops::kQuantises)},
                              {"no_float64", ops::names_with(ops::kNoFloat64)}};
  return kNames;
}

Json perturbation_json(const Perturbation& perturbation) {
  constexpr std::array kReaches = {"results", "inner", "narrow"};
  constexpr std::array kNudges = {"", "up", "ramp", "random"};
  Json steps = Json::object();
  for (const auto& [step_name, step] : perturbation.steps) {
    Json ops = Json::object();
    for (const auto& [op, arithmetic] : step.ops) ops[op] = arithmetic_json(arithmetic);
    steps[step_name] = {{"dtype", name(step.dtype)},       {"ops", std::move(ops)},
                        {"careful_ulp", step.careful_ulp}, {"function_bound", step.function_bound},
                        {"dither", step.dither},           {"lean", step.lean}};
  }
  return {{"ulps", perturbation.ulps},
          {"direction", perturbation.direction},
          {"seed", perturbation.seed},
          {"reach", kReaches.at(static_cast<size_t>(perturbation.reach))},
          {"together", perturbation.together},
          {"mirrored", perturbation.mirrored},
          {"nudge", kNudges.at(static_cast<size_t>(perturbation.nudge))},
          {"limits", limits_json()},
          {"unseen", arithmetic_json(kUnseenArithmetic)},
          {"steps", std::move(steps)}};
}

/// A death in a worker that has run other cases may be their doing, so it is tried again.
Reply ask_reference(WorkerPool& pool, const std::string& python, const Budget& budget,
                    const Json& request, const std::vector<int>& files) {
  const bool exports = request.at("do") == "exporting.graph";
  for (bool fresh = false;; fresh = true) {
    const auto worker =
        exports ? pool.exporting_worker(python, fresh) : pool.reference_worker(python, fresh);
    const bool used = worker->uses++ > 0;
    Reply reply = worker->call(request, budget, files, Stage::run);
    if (!used || !reply.failure || reply.failure->verdict != Verdict::crash) return reply;
  }
}

}  // namespace

std::map<std::string, StepTrace> traces_from(const Json& steps) {
  std::map<std::string, StepTrace> traces;
  for (const auto& [name, step] : steps.items()) {
    StepTrace& trace = traces[name];
    for (const Json& call : step.at("calls")) {
      trace.calls.push_back({call.at("op"), types_from(call.at("operands")),
                             types_from(call.at("results")), call.at("random"),
                             call.at("data_dependent"), call.value("pointwise", false),
                             call.value("integers", std::vector<int64_t>())});
      trace.calls.back().reals = call.value("reals", std::vector<double>());
      if (call.contains("number")) trace.calls.back().number = call["number"].get<double>();
    }
    trace.results = types_from(step.at("results"));
    trace.several = step.at("several");
    trace.number = step.contains("number");
    trace.happens_to_alias = step.contains("happens_to_alias");
    trace.makes_views = step.contains("makes_views");
    trace.outs = step.value("outs", std::map<std::string, int>());
    if (!step.contains("overload")) continue;
    trace.overload = step["overload"];
    for (const Json& parameter : step.at("parameters")) {
      trace.parameters.push_back({parameter.at(0)});
      if (parameter.size() > 1) trace.parameters.back().default_value = arg_from_wire(parameter[1]);
    }
  }
  return traces;
}

Views views_from(const Json& views) {
  const auto view_from = [](const Json& view) {
    return View{view.at(0), view.at(1), view.at(2), view.at(3), view.at(4)};
  };
  Views read;
  for (const Json& view : views.at("outputs")) read.outputs.push_back(view_from(view));
  for (const auto& [name, view] : views.at("arguments").items())
    read.arguments[name] = view_from(view);
  return read;
}

Input input_from(const Json& entry, const std::vector<Tensor>& tensors) {
  Input input{entry.at("name"), {type_from_wire(entry.at("type"))}};
  TensorSpec& spec = input.spec;
  spec.constant = entry.value("constant", false);
  input.number = entry.value("number", false);
  input.differentiated = entry.value("trained", false);
  input.storage = entry.value("storage", "");
  // Integers with no example are most often indices or masks, for which 0 and 1 are valid.
  spec.fill = is_integer(spec.type.dtype) ? RandInt{0, 2} : default_fill(spec.type.dtype);
  if (entry.contains("tensor")) spec.fill = Given{tensors.at(entry["tensor"])};
  if (entry.value("channels_last", false)) spec.layout = Layout::channels_last;
  if (entry.contains("strides")) {
    spec.layout = Layout::strided;
    spec.strides = {spec.type.shape, entry["strides"], entry.at("offset")};
  }
  set_sweep(input, entry.value("sweep", std::vector<Shape>()));
  return input;
}

Case graph_in(const Reply& reply, Case graph) {
  std::erase_if(graph.inputs, [](const Input& input) { return input.spec.constant; });
  graph.steps.clear();
  graph.outputs.clear();
  for (size_t i = 0; i < reply.tensors.size(); ++i) {
    const Tensor& weight = reply.tensors[i];
    graph.inputs.push_back({reply.body.at("weights").at(i),
                            {.type = weight.type(), .fill = Given{weight}, .constant = true}});
    graph.inputs.back().differentiated = reply.body.at("trained").at(i);
  }
  for (const Json& step : reply.body.at("steps")) graph.steps.push_back(step_from_wire(step));
  for (const Json& ref : reply.body.at("outputs")) graph.outputs.push_back(ref_from_wire(ref));
  return graph;
}

Json case_request(const char* what, const Case& c, std::span<const Inputs> samples,
                  Dtype rounded_to, Parcel& parcel) {
  Json request = {{"do", what}, {"rounded_to", name(rounded_to)}, {"traits", traits_json()}};
  request["case"] = to_wire(c);
  for (const Inputs& inputs : samples) {
    Json places = Json::array();
    for (const Tensor& tensor : inputs) places.push_back(parcel.add(tensor));
    request["samples"].push_back(std::move(places));
  }
  return request;
}

WorkerReference::WorkerReference(WorkerPool& pool, const EagerJob& job, Inputs inputs)
    : pool_(pool),
      python_(job.python),
      budget_(job.budget),
      case_(job.c),
      inputs_(std::move(inputs)),
      precision_(job.precision),
      held_in_(job.precision) {}

Reply WorkerReference::ask(const char* what, const Case& c, const Json& more) {
  if (seconds_ > kRequestsOfPatience * budget_.seconds) {
    overran_ = true;
    return {Outcome{Verdict::hang, Stage::run, "the case's runs have taken too long in all"}};
  }
  const auto began = Clock::now();
  Parcel parcel;
  Inputs inputs = inputs_;
  for (size_t i = inputs.size(); i < c.inputs.size(); ++i)
    inputs.push_back(input_values(c.inputs[i], 0));
  Json request = case_request(what, c, {&inputs, 1}, precision_, parcel);
  request["held_in"] = name(held_in_);
  request.update(more);
  Reply reply = ask_reference(pool_, python_, budget_, request, parcel.seal());
  seconds_ += seconds_since(began);
  const Verdict verdict = reply.failure ? reply.failure->verdict : Verdict::pass;
  // A giant case can lack memory in many ways, which not every kernel names.
  overran_ = overran_ || verdict == Verdict::hang || verdict == Verdict::out_of_memory ||
             verdict == Verdict::skipped || (reply.failure && is_giant(case_));
  return reply;
}

EagerRun WorkerReference::evaluate(bool schemas) {
  const Json more = {{"draw", 0}, {"schemas", schemas}};
  Reply reply = ask("reference.evaluate", case_, more);
  std::string refusal;
  if (reply.failure && reply.error_kind == "error" && held_in_ != Dtype::float32) {
    refusal = reply.failure->message;
    held_in_ = Dtype::float32;
    reply = ask("reference.evaluate", case_, more);
  }
  if (reply.failure) {
    Outcome outcome = *reply.failure;
    if (reply.error_kind != "malformed" && reply.error_kind != "limit") {
      outcome.message.insert(0, is_death(outcome.verdict) ? "eager PyTorch dies on the case: "
                                                          : "eager PyTorch rejects the case: ");
    }
    if (is_death(outcome.verdict)) log_line("{}: {}", case_.id, outcome.message);
    const bool overran = is_death(outcome.verdict) && outcome.verdict != Verdict::crash;
    outcome.verdict = reply.error_kind == "limit" ? Verdict::skipped : Verdict::invalid;
    return {Rejection{outcome, reply.error_kind == "error", overran}};
  }
  Evaluation eager{std::move(reply.tensors)};
  for (const Json& source : reply.body.at("sources"))
    eager.sources.push_back(ref_from_wire(source));
  reply.body.at("mutated").get_to(eager.mutated);
  eager.steps = traces_from(reply.body.at("steps"));
  for (Ref& source : eager.sources) source = last_result_in(source, case_, eager);
  eager.widened = held_in_ != precision_;
  eager.refusal = std::move(refusal);
  eager.uncompared = reply.body.at("uncompared");
  reply.body.at("origins").get_to(eager.origins);
  reply.body.at("differentiated").get_to(eager.differentiated);
  eager.views = views_from(reply.body.at("views"));
  return {std::nullopt, std::move(eager)};
}

std::optional<std::vector<Tensor>> WorkerReference::precise(
    const Case& variant, const Perturbation& perturbation,
    const std::vector<std::string>& observe) {
  Reply reply = ask("reference.precise", variant,
                    {{"perturbation", perturbation_json(perturbation)}, {"observe", observe}});
  if (reply.failure) return std::nullopt;
  return std::move(reply.tensors);
}

std::optional<std::vector<Tensor>> WorkerReference::eager(const Case& variant) {
  Reply reply = ask("reference.evaluate", variant, {{"draw", ++draws_}});
  if (reply.failure) return std::nullopt;
  return std::move(reply.tensors);
}

std::optional<Case> WorkerReference::export_graph(bool decompose) {
  const Reply reply = ask("exporting.graph", case_,
                          {{"decompose", decompose}, {"gradients", case_.backward.has_value()}});
  if (reply.failure) return std::nullopt;
  return graph_in(reply, case_);
}

std::optional<Evaluation> WorkerReference::shapes() {
  Json types = Json::array();
  for (const Input& input : case_.inputs) types.push_back(to_wire(input.spec.type));
  const Json request = {{"do", "reference.shapes"},        {"case", to_wire(case_)},
                        {"samples", Json::array({types})}, {"rounded_to", name(precision_)},
                        {"held_in", name(precision_)},     {"schemas", true},
                        {"traits", traits_json()}};
  const Reply reply = ask_reference(pool_, python_, budget_, request, {});
  if (reply.failure) return std::nullopt;
  return Evaluation{.steps = traces_from(reply.body.at("steps"))};
}

}  // namespace opcliff
