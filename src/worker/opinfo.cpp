#include "worker/opinfo.h"

#include <fmt/format.h>

#include <cstring>

#include "graph/wire.h"
#include "ops/opinfo_entries.h"
#include "support/error.h"
#include "support/text.h"
#include "worker/worker.h"

namespace opcliff {
namespace {

/// Enough to import OpInfo again, after a sample has killed the worker.
constexpr Budget kDrawBudget = {120, int64_t{4} << 30U};

/// A reply's tensors would keep its file open for as long as any of its cases lives.
Tensor detached(const Tensor& shared) {
  Tensor own(shared.dtype(), shared.shape());
  if (own.numel() > 0) std::memcpy(own.data(), shared.data(), shared.bytes().size());
  return own;
}

std::vector<Case> cases_in(const Reply& reply, const std::string& entry, uint64_t seed) {
  std::vector<Case> cases;
  size_t next = 0;
  for (const Json& sample : reply.body.at("cases")) {
    Case& c = cases.emplace_back();
    c.id = fmt::format("opinfo:{}/{}/{}/{}", entry, reply.body.at("dtype").get<std::string>(), seed,
                       sample.at("index").get<int>());
    for (const Json& input : sample.at("inputs")) {
      const Tensor values = detached(reply.tensors.at(next++));
      c.inputs.push_back(
          {input.at("name"),
           {.type = values.type(),
            .fill = Given{values},
            .layout = input.at("channels_last") ? Layout::channels_last : Layout::contiguous,
            .constant = input.at("constant")}});
    }
    for (const Json& step : sample.at("steps")) c.steps.push_back(step_from_wire(step));
    for (const Json& ref : sample.at("outputs")) c.outputs.push_back(ref_from_wire(ref));
  }
  return cases;
}

}  // namespace

WorkerOpInfo::WorkerOpInfo(const Guardian& guardian, Installation installation, std::string python)
    : guardian_(guardian), installation_(std::move(installation)), python_(std::move(python)) {}

WorkerOpInfo::~WorkerOpInfo() = default;

Worker& WorkerOpInfo::worker() {
  if (!worker_ || !worker_->usable()) worker_ = Worker::spawn(guardian_, installation_, python_);
  return *worker_;
}

const std::vector<OpInfo::Entry>& WorkerOpInfo::entries() {
  const std::scoped_lock lock(mutex_);
  if (listed_) return entries_;
  try {
    const Reply reply = worker().call({{"do", "opinfo.entries"}}, kStartUp);
    if (reply.failure) throw Error(start_up_problem(*reply.failure));
    for (const Json& entry : reply.body.at("entries")) {
      const std::string name = entry.at("name");
      if (entry.at("nondeterministic").get<bool>() || is_opinfo_left_out(name)) continue;
      entries_.push_back({name, entry.at("ops")});
    }
  } catch (const Error& error) {
    problem_ = "PyTorch's OpInfo samples are left out: " + one_line(error.what(), 300);
    worker_.reset();
  }
  listed_ = true;
  return entries_;
}

std::string WorkerOpInfo::problem() {
  const std::scoped_lock lock(mutex_);
  return problem_;
}

std::vector<Case> WorkerOpInfo::samples(const Entry& entry, uint64_t seed, int count) {
  const std::scoped_lock lock(mutex_);
  try {
    const Reply reply = worker().call(
        {{"do", "opinfo.samples"}, {"name", entry.name}, {"seed", seed}, {"count", count}},
        kDrawBudget);
    return reply.failure ? std::vector<Case>() : cases_in(reply, entry.name, seed);
  } catch (const Error&) {
    return {};
  }
}

}  // namespace opcliff
