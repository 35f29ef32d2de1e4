#pragma once

#include <spawn.h>
#include <sys/types.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "support/files.h"

// What differs between Linux and macOS. Each platform's file defines all of it.
namespace opcliff {

/// Whether a process that has loaded the frameworks can be forked.
bool can_fork_workers();
/// Makes this process the parent of its orphaned descendants, where the system can.
void adopt_orphans();
/// The flag that keeps other threads' new descriptors out of a spawned child, or 0.
short spawn_close_flag();

/// A session's leader, the session's other processes, and their descendants.
std::vector<pid_t> family_of(pid_t leader);
/// Whether the processes together hold more than `limit` bytes, counting a shared page once.
bool uses_more_than(const std::vector<pid_t>& processes, int64_t limit);
/// How often the system has killed a process for lack of memory.
int64_t system_memory_kills();

/// Bytes that could be allocated now, within this process's container.
int64_t available_memory();
/// Processors that this process may use.
int usable_cores();
fs::path executable_path();

/// The operating system and hardware: os, kernel, machine, cpu, cpu_features, memory, virtual.
std::map<std::string, std::string> describe_host();

/// The function at an offset into a module, from a symbol table that the module does not export.
std::string private_symbol(const fs::path& module, uint64_t offset);
/// Where the system writes its own reports on crashed processes. Empty if it keeps none.
fs::path crash_report_folder();

}  // namespace opcliff
