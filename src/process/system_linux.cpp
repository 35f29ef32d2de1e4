#include <sched.h>
#include <sys/prctl.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cmath>
#include <sstream>

#include "process/system.h"
#include "support/text.h"

namespace opcliff {
namespace {

/// What follows `key` on the first line that starts with it.
std::string field(const std::string& text, std::string_view key) {
  for (const std::string& line : split(text, '\n')) {
    if (!line.starts_with(key)) continue;
    const size_t start = line.find_first_not_of(" \t:=\"", key.size());
    if (start == std::string::npos) return {};
    return line.substr(start, line.find_last_not_of(" \"") - start + 1);
  }
  return {};
}

int64_t number(const std::string& text) { return std::strtoll(text.c_str(), nullptr, 10); }

int64_t total_kib(const std::vector<pid_t>& processes, const char* file, std::string_view key) {
  int64_t total = 0;
  for (const pid_t pid : processes) {
    total += number(field(read_if_present("/proc/" + std::to_string(pid) + file), key));
  }
  return total;
}

fs::path own_cgroup() {
  const std::string groups = read_if_present("/proc/self/cgroup");
  const fs::path own = "/sys/fs/cgroup" + field(groups, "0::");
  std::error_code ignored;
  return fs::exists(own, ignored) ? own : "/sys/fs/cgroup";
}

}  // namespace

bool can_fork_workers() { return true; }
void adopt_orphans() { ::prctl(PR_SET_CHILD_SUBREAPER, 1); }
short spawn_close_flag() { return 0; }

std::vector<pid_t> family_of(pid_t leader) {
  std::vector<pid_t> family = {leader};
  std::multimap<pid_t, pid_t> outsiders_by_parent;
  std::error_code ignored;
  for (fs::directory_iterator entry("/proc", ignored), end; entry != end;
       entry.increment(ignored)) {
    const auto pid = static_cast<pid_t>(number(entry->path().filename()));
    if (pid == 0 || pid == leader) continue;
    const std::string stat = read_if_present(entry->path() / "stat");
    std::istringstream fields(stat.substr(stat.rfind(')') + 1));
    char state = 0;
    pid_t parent = 0;
    pid_t group = 0;
    pid_t session = 0;
    fields >> state >> parent >> group >> session;
    if (session == leader) {
      family.push_back(pid);
    } else {
      outsiders_by_parent.emplace(parent, pid);
    }
  }
  for (size_t i = 0; i < family.size(); ++i) {
    for (auto [child, end] = outsiders_by_parent.equal_range(family[i]); child != end; ++child) {
      family.push_back(child->second);
    }
  }
  return family;
}

bool uses_more_than(const std::vector<pid_t>& processes, int64_t limit) {
  // Try the resident size (RSS) first: it is cheap to read and never too low. The proportional size
  // (PSS) counts a shared page once, but reading it walks every page.
  if (total_kib(processes, "/status", "VmRSS") <= limit / 1024) return false;
  const int64_t proportional = total_kib(processes, "/smaps_rollup", "Pss:");
  if (proportional > 0) return proportional > limit / 1024;
  return total_kib(processes, "/status", "VmRSS") > limit / 1024;
}

int64_t system_memory_kills() { return number(field(read_if_present("/proc/vmstat"), "oom_kill")); }

int64_t available_memory() {
  int64_t available = number(field(read_if_present("/proc/meminfo"), "MemAvailable")) * 1024;
  const fs::path group = own_cgroup();
  if (const int64_t limit = number(read_if_present(group / "memory.max")); limit > 0) {
    const std::string usage = read_if_present(group / "memory.stat");
    available =
        std::min(available, limit - number(field(usage, "anon ")) - number(field(usage, "shmem ")));
  }
  const int64_t old_style = number(read_if_present("/sys/fs/cgroup/memory/memory.limit_in_bytes"));
  return old_style > 0 ? std::min(available, old_style) : available;
}

int usable_cores() {
  cpu_set_t allowed;
  int cores = ::sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  std::istringstream share(read_if_present(own_cgroup() / "cpu.max"));
  double quota = 0;
  double period = 0;
  if (share >> quota >> period)
    cores = std::min(cores, static_cast<int>(std::ceil(quota / period)));
  return std::max(cores, 1);
}

fs::path executable_path() { return fs::read_symlink("/proc/self/exe"); }

std::map<std::string, std::string> describe_host() {
  utsname system{};
  ::uname(&system);
  const std::string cpu = read_if_present("/proc/cpuinfo");
  const std::vector<std::string> flags = split(field(cpu, "flags") + field(cpu, "Features"), ' ');
  std::vector<std::string> numeric;
  for (const std::string& flag : flags) {
    for (const char* family :
         {"sse4", "avx", "amx", "fma", "f16c", "asimd", "sve", "bf16", "i8mm"}) {
      if (flag.starts_with(family)) numeric.push_back(flag);
    }
  }
  const std::string model = field(cpu, "model name");
  return {
      {"os", field(read_if_present("/etc/os-release"), "PRETTY_NAME")},
      {"kernel", std::string("Linux ") + system.release},
      {"machine", system.machine},
      {"cpu", model.empty() ? "part " + field(cpu, "CPU part") : model},
      {"cpu_features", join(numeric, " ")},
      {"memory", bytes_text(number(field(read_if_present("/proc/meminfo"), "MemTotal")) * 1024)},
      {"virtual", std::ranges::count(flags, "hypervisor") > 0 ? "yes" : "no"},
  };
}

fs::path crash_report_folder() { return {}; }

}  // namespace opcliff
