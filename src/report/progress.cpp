#include "report/progress.h"

#include <fmt/format.h>

#include "report/terminal.h"
#include "support/text.h"

namespace opcliff {

Progress::Progress(size_t total) : total_(total), terminal_(is_terminal(stderr)) {
  painter_ = std::thread([this] {
    const std::chrono::milliseconds period(terminal_ ? 100 : 15'000);
    std::unique_lock lock(mutex_);
    while (!wake_.wait_for(lock, period, [&] { return over_; })) draw();
  });
}

Progress::~Progress() {
  {
    const std::scoped_lock lock(mutex_);
    over_ = true;
  }
  wake_.notify_one();
  painter_.join();
  if (terminal_) print(stderr, "\r\x1b[K");
}

void Progress::set_activity(std::string activity) {
  const std::scoped_lock lock(mutex_);
  activity_ = std::move(activity);
  if (!terminal_ && !activity_.empty()) print(stderr, one_line(activity_, 240) + "\n");
}

void Progress::set_status(std::string activity) {
  const std::scoped_lock lock(mutex_);
  activity_ = std::move(activity);
}

void Progress::print_above(const std::string& text) {
  const std::scoped_lock lock(mutex_);
  if (terminal_) print(stderr, "\r\x1b[K");
  print(stdout, text);
}

void Progress::announce(const std::string& line) {
  const std::scoped_lock lock(mutex_);
  print(stderr, (terminal_ ? "\r\x1b[K" : "") + one_line(line, line_width(stderr) - 1) + "\n");
}

void Progress::add(const Result& result, bool earlier) {
  const std::scoped_lock lock(mutex_);
  ++done_;
  activity_.clear();
  if (result.verdict > Verdict::invalid) return;
  ++faults_;
  if (terminal_ || earlier) return;
  const std::string line = fmt::format("[{}/{}] {} {} {}", done_, total_, name(result.verdict),
                                       result.backend, result.case_id);
  print(stderr, one_line(line, 240) + "\n");
}

std::string Progress::status() const {
  std::string text = fmt::format("{:.0f} s", seconds_since(began_));
  if (total_ > 0) text = fmt::format("{}/{} done, {} failing, {}", done_, total_, faults_, text);
  return activity_.empty() ? text : text + ", " + activity_;
}

void Progress::draw() {
  if (!terminal_) return print(stderr, one_line(status(), 240) + "\n");
  const size_t columns = line_width(stderr);
  const size_t cells = total_ > 0 ? std::min<size_t>(30, columns / 4) : 0;
  std::string bar;
  for (size_t cell = 0; cell < cells; ++cell) bar += cell * total_ < done_ * cells ? "█" : "░";
  print(stderr, fmt::format("\r{}{}{}\x1b[K", bar, cells > 0 ? " " : "",
                            one_line(status(), std::max<size_t>(columns - cells, 8) - 2)));
}

}  // namespace opcliff
