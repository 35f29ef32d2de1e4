#include <libproc.h>
#include <mach-o/dyld.h>
#include <mach/mach.h>
#include <sys/resource.h>
#include <sys/sysctl.h>
#include <sys/utsname.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "process/system.h"
#include "support/text.h"

namespace opcliff {
namespace {

std::string sysctl_text(const char* name) {
  std::array<char, 1024> value{};
  size_t size = value.size() - 1;
  return ::sysctlbyname(name, value.data(), &size, nullptr, 0) == 0 ? value.data() : "";
}

/// Reads a 32-bit or a 64-bit value. The first fills the low half, as every Mac is little-endian.
int64_t sysctl_number(const char* name) {
  int64_t value = 0;
  size_t size = sizeof(value);
  return ::sysctlbyname(name, &value, &size, nullptr, 0) == 0 ? value : 0;
}

void add_processes(std::vector<pid_t>& family, uint32_t relation, pid_t to) {
  std::array<pid_t, 4096> found{};
  const int bytes =
      ::proc_listpids(relation, static_cast<uint32_t>(to), found.data(), sizeof(found));
  for (size_t i = 0; i < static_cast<size_t>(std::max(bytes, 0)) / sizeof(pid_t); ++i) {
    if (found[i] > 0 && std::ranges::count(family, found[i]) == 0) family.push_back(found[i]);
  }
}

}  // namespace

// Metal, Core ML and the Objective-C runtime do not survive a fork.
bool can_fork_workers() { return false; }
void adopt_orphans() {}
short spawn_close_flag() { return POSIX_SPAWN_CLOEXEC_DEFAULT; }

std::vector<pid_t> family_of(pid_t leader) {
  std::vector<pid_t> family = {leader};
  add_processes(family, PROC_PGRP_ONLY, leader);
  for (size_t i = 0; i < family.size(); ++i) add_processes(family, PROC_PPID_ONLY, family[i]);
  return family;
}

bool uses_more_than(const std::vector<pid_t>& processes, int64_t limit) {
  uint64_t total = 0;
  for (const pid_t pid : processes) {
    rusage_info_v2 usage{};
    if (::proc_pid_rusage(pid, RUSAGE_INFO_V2, reinterpret_cast<rusage_info_t*>(&usage)) == 0) {
      total += usage.ri_phys_footprint;
    }
  }
  return total > static_cast<uint64_t>(limit);
}

int64_t system_memory_kills() { return 0; }

int64_t available_memory() {
  vm_statistics64_data_t pages{};
  mach_msg_type_number_t count = HOST_VM_INFO64_COUNT;
  if (::host_statistics64(::mach_host_self(), HOST_VM_INFO64,
                          reinterpret_cast<host_info64_t>(&pages), &count) != KERN_SUCCESS) {
    return sysctl_number("hw.memsize") / 2;
  }
  return (int64_t{pages.free_count} + pages.inactive_count + pages.purgeable_count) *
         sysctl_number("hw.pagesize");
}

int usable_cores() { return std::max(1, static_cast<int>(sysctl_number("hw.activecpu"))); }

fs::path executable_path() {
  std::array<char, 4096> path{};
  auto size = static_cast<uint32_t>(path.size());
  ::_NSGetExecutablePath(path.data(), &size);
  return fs::canonical(path.data());
}

std::map<std::string, std::string> describe_host() {
  utsname system{};
  ::uname(&system);
  std::vector<std::string> features;
  for (const std::string name : {"FP16", "BF16", "I8MM", "DotProd", "SME", "SME2"}) {
    if (sysctl_number(("hw.optional.arm.FEAT_" + name).c_str()) != 0) features.push_back(name);
  }
  return {
      {"os", "macOS " + sysctl_text("kern.osproductversion") + " (" +
                 sysctl_text("kern.osversion") + ")"},
      {"kernel", std::string("Darwin ") + system.release},
      {"machine", system.machine},
      {"model", sysctl_text("hw.model")},
      {"cpu", sysctl_text("machdep.cpu.brand_string")},
      {"cpu_features", join(features, " ")},
      {"memory", bytes_text(sysctl_number("hw.memsize"))},
      {"virtual", sysctl_number("kern.hv_vmm_present") != 0 ? "yes" : "no"},
  };
}

// dladdr on macOS already sees local symbols.
std::string private_symbol(const fs::path& /*module*/, uint64_t /*offset*/) { return {}; }

fs::path crash_report_folder() {
  const char* home = std::getenv("HOME");
  return home == nullptr ? fs::path() : fs::path(home) / "Library/Logs/DiagnosticReports";
}

}  // namespace opcliff
