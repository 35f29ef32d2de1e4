#include "worker/worker.h"

#include <fmt/format.h>

#include <algorithm>

#include "graph/wire.h"
#include "support/error.h"
#include "support/log.h"
#include "support/text.h"

namespace opcliff {
namespace {

constexpr size_t kAlignment = 64;

std::string_view during(Stage stage) {
  constexpr std::array kWords = {"exporting", "converting", "loading", "running", "comparing"};
  return kWords.at(static_cast<size_t>(stage));
}

/// `status` is an exit status, or minus a signal.
Outcome crash(Stage stage, int status, Backtrace trace, std::string_view who = "") {
  Outcome outcome{Verdict::crash, stage};
  if (status < 0) {
    outcome.signal = signal_name(-status);
    outcome.message = fmt::format("{} while {}{}", outcome.signal, during(stage), who);
  } else {
    outcome.exit_status = status;
    outcome.message = fmt::format("exit status {} while {}{}", status, during(stage), who);
  }
  outcome.backtrace = std::move(trace.native);
  outcome.python_backtrace = std::move(trace.python);
  return outcome;
}

}  // namespace

std::vector<Tensor> tensors_in(const Json& body, std::vector<Fd>& files) {
  std::vector<std::shared_ptr<Memory>> memories;
  for (Fd& file : files) memories.push_back(Memory::adopt(std::move(file)));
  std::vector<Tensor> tensors;
  if (!body.contains("tensors")) return tensors;
  for (const Json& place : body["tensors"]) {
    if (!place.at(1).is_number_unsigned() || !place.at(2).is_number_unsigned())
      throw Error("a tensor's place is not two whole numbers");
    tensors.emplace_back(type_from_wire(place.at(0)), memories.at(place.at(1)), place.at(2));
  }
  return tensors;
}

Json Parcel::add(const Tensor& tensor) {
  const Json type = to_wire(tensor.type());
  auto file = std::ranges::find(files_, tensor.memory());
  if (file == files_.end() && tensor.memory()->fd() >= 0 && files_.size() < Channel::kMostFiles) {
    file = files_.insert(file, tensor.memory());
  }
  if (file != files_.end()) {
    Json place = Json::array({type, file - files_.begin(), tensor.offset()});
    if (const Tiling* tiling = tensor.memory()->tiling()) {
      place.push_back(Json::array({tiling->period, tiling->patch, tiling->patch_starts}));
    }
    return place;
  }
  const size_t offset = small_size_;
  small_.emplace_back(tensor, offset);
  small_size_ += (tensor.bytes().size() + kAlignment - 1) / kAlignment * kAlignment;
  return Json::array({type, 0, offset});
}

std::vector<int> Parcel::seal() {
  files_[0] = Memory::shared(small_size_);
  for (const auto& [tensor, offset] : small_) {
    std::ranges::copy(tensor.bytes(), reinterpret_cast<char*>(files_[0]->data() + offset));
  }
  std::vector<int> descriptors;
  for (const auto& file : files_) descriptors.push_back(file->fd());
  return descriptors;
}

std::unique_ptr<Worker> Worker::spawn(const Guardian& guardian, const Installation& installation,
                                      const std::string& python) {
  auto worker = std::make_unique<Worker>(
      Child::spawn(guardian, {python, "-u", installation.package / "worker" / "boot.py"},
                   {{"TMPDIR", guardian.scratch()},
                    {"OPCLIFF_CRASH_LIBRARY", installation.crash_library()},
                    {"OPCLIFF_CRASH_FD", "4"},
                    // Requests name files in UTF-8, whatever the locale is.
                    {"PYTHONUTF8", "1"},
                    // Idle OpenMP threads would spin, and take the processor from other jobs.
                    {"OMP_WAIT_POLICY", "PASSIVE"},
                    // Large tensors get huge pages, which spares most of their page faults.
                    {"THP_MEM_ALLOC_ENABLE", "1"},
                    // torch reads this as it loads. With it on, MPS quietly computes on the CPU.
                    {"PYTORCH_ENABLE_MPS_FALLBACK", "0"}}));
  log_line("worker {} started: {}", worker->pid(), python);
  return worker;
}

Worker::~Worker() {
  if (usable()) log_line("worker {} ended, after {}", pid_, plural(uses, "job"));
}

std::unique_ptr<Worker> Worker::fork(const Guardian& guardian) {
  Wiring wiring;
  const Wiring::Ends& theirs = wiring.theirs;
  const Reply reply = call({{"do", "fork"}}, kStartUp,
                           {theirs.control.get(), theirs.output.get(), theirs.report.get()});
  if (reply.failure) return nullptr;
  log_line("worker {} started: a fork of {}", reply.body.at("pid").get<pid_t>(), pid_);
  return std::make_unique<Worker>(
      std::make_unique<Child>(guardian, reply.body.at("pid"), std::move(wiring.ours)));
}

void Worker::send(const Json& request, std::vector<int> files) {
  child_->take_output();
  child_->send(dump_exactly(request), std::move(files));
}

Reply Worker::receive(const Budget& budget, Stage stage) {
  Reply reply;
  const auto began = Clock::now();
  auto deadline = after(budget.seconds);
  Budget binding = budget;
  // Whatever interrupts this, the worker is left in mid-request, and must not be used again.
  const auto end = [&reply](Worker* worker) {
    log_line("worker {} ended: {}", worker->pid_,
             reply.failure ? headline(*reply.failure) : "interrupted");
    worker->child_.reset();
  };
  std::unique_ptr<Worker, decltype(end)> discard(this, end);

  while (true) {
    auto event = child_->wait(deadline, budget.memory);
    if (const auto* death = std::get_if<Death>(&event)) {
      reply.failure = failure_from(*death, stage, binding);
      break;
    }
    auto& message = std::get<Message>(event);
    try {
      reply.body = Json::parse(message.text);
      broken_shortcuts = reply.body.value("broken_shortcuts", broken_shortcuts);
      if (reply.body.contains("question")) {
        child_->send(dump({{"answer", on_question(reply.body["question"])}}), {});
        continue;
      }
      if (reply.body.contains("stage")) {
        if (reply.body.contains("restart")) deadline = after(budget.seconds);
        stage = parse_stage(reply.body["stage"].get<std::string>()).value_or(stage);
        reply.build_seconds = seconds_since(began);
        if (stage == Stage::run && after(budget.run_seconds) < deadline) {
          deadline = after(budget.run_seconds);
          binding.seconds = budget.run_seconds;
        }
        continue;
      }
      reply.run_seconds = seconds_since(began) - reply.build_seconds;
      if (reply.body.contains("error")) {
        reply.error_kind = error_kind(reply.body["error"]);
        reply.failure = failure_from(reply.body["error"], stage);
        reply.affected_outputs = reply.body["error"].value("outputs", std::vector<size_t>());
        if (reply.error_kind == "device" || reply.error_kind == "memory") break;
      } else {
        reply.tensors = tensors_in(reply.body, message.files);
      }
    } catch (const std::exception& problem) {
      reply.failure = {Verdict::error, stage,
                       fmt::format("the worker's reply cannot be read: {}", problem.what())};
      break;
    }
    std::ignore = discard.release();
    break;
  }
  discard.reset();
  return reply;
}

Outcome Worker::failure_from(const Death& death, Stage stage, const Budget& budget) {
  const bool signalled = death.cause == Death::Cause::signalled;
  Outcome outcome = crash(stage, signalled ? -death.status : death.status, death.backtrace);
  if (death.cause == Death::Cause::timeout) {
    outcome.verdict = Verdict::hang;
    outcome.message = fmt::format("still {} after {:g} s", during(stage), budget.seconds);
    outcome.exit_status.reset();
  } else if (death.cause == Death::Cause::memory) {
    outcome.verdict = Verdict::out_of_memory;
    outcome.message = fmt::format("ran out of memory while {}; the limit is {}", during(stage),
                                  bytes_text(budget.memory));
    outcome.exit_status.reset();
  }
  outcome.output = child_->take_output();
  return outcome;
}

Outcome Worker::failure_from(const Json& error, Stage stage) {
  const std::string kind = error_kind(error);
  Outcome outcome{Verdict::error, stage, error.at("text")};
  error.at("frames").get_to(outcome.python_backtrace);
  if (kind == "died")
    outcome = crash(stage, error.at("status"), child_->take_backtrace(), " the command");
  if (kind == "device") outcome.verdict = Verdict::crash;
  if (kind == "memory") outcome.verdict = Verdict::out_of_memory;
  if (kind == "limit") outcome.verdict = Verdict::skipped;
  if (kind == "unsupported") outcome.verdict = Verdict::unsupported;
  outcome.output = child_->take_output();
  return outcome;
}

std::string start_up_problem(const Outcome& failure) {
  if (!is_death(failure.verdict)) return failure.message;
  const std::string how = failure.message.substr(0, failure.message.find(" while "));
  const std::string_view output = trim(failure.output);
  return fmt::format("its worker did not start ({}){}{}", how, output.empty() ? "" : ":\n",
                     output.substr(output.size() - std::min<size_t>(output.size(), 2000)));
}

}  // namespace opcliff
