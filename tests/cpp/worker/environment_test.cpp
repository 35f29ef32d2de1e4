#include "worker/environment.h"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <cstdlib>

namespace opcliff {
namespace {

/// Sets a variable for as long as it lives.
struct ScopedVariable {
  ScopedVariable(const char* variable, const std::string& value) : name(variable) {
    ::setenv(name, value.c_str(), 1);
  }
  ~ScopedVariable() { ::unsetenv(name); }
  const char* name;
};

std::string resume_key(const Backend& backend = {}) {
  return resuming_text(backend, describe_environment(backend, {}));
}

Backend backend_in(const fs::path& file) {
  return {.runtime = "file:" + file.string() + "::compile", .custom = true};
}

TEST(Environment, EverySteeringVariableIsInTheKeyAndNoSecretIsShown) {
  const std::string plain = resume_key();
  for (const auto& [name, shown] :
       {std::pair("TORCH_DISABLED_PASSES", true), std::pair("TORCHINDUCTOR_A_HEURISTIC", true),
        std::pair("KMP_DETERMINISTIC_REDUCTION", true), std::pair("OPCLIFF_SHORTCUTS", true),
        std::pair("TORCH_HUB_TOKEN", false), std::pair("TORCHINDUCTOR_CACHE_KEY_TAG", false)}) {
    const ScopedVariable variable(name, "hunter2");
    EXPECT_NE(resume_key(), plain) << name;
    EXPECT_EQ(dump(describe_environment({}, {})).find("hunter2") != std::string::npos, shown)
        << name;
    EXPECT_THAT(resume_key(), testing::Conditional(shown, testing::_,
                                                   testing::Not(testing::HasSubstr("hunter2"))));
  }
  const ScopedVariable unrelated("SOME_JOB_NUMBER", "7");
  EXPECT_EQ(resume_key(), plain);
}

TEST(Environment, TheKeyFollowsTheVariablesThatTheRegistryNames) {
  const Backend backend{.variables = {"SOME_RUNTIME_*"}};
  const std::string plain = resume_key(backend);
  const ScopedVariable variable("SOME_RUNTIME_TILE", "16");
  EXPECT_NE(resume_key(backend), plain);
  EXPECT_EQ(describe_environment(backend, {}).at("variables").at("SOME_RUNTIME_TILE"), "16");
  EXPECT_EQ(resume_key(), plain);
}

TEST(Environment, TheKeyFollowsACustomBackendsModulesAndVariables) {
  const TempFolder folder;
  write_file(folder.path() / "backend.py", "import os, kernels.conv as conv\nos.environ['B_LOG']");
  write_file(folder.path() / "kernels" / "conv.py", "from tiles import size");
  write_file(folder.path() / "tiles.py", "size = os.getenv('B_TILE'), os.getenv('B_LICENCE_KEY')");
  const Backend backend = backend_in(folder.path() / "backend.py");
  const std::string first = resume_key(backend);
  for (const char* name : {"B_TILE", "B_LICENCE_KEY"}) {
    const ScopedVariable variable(name, "16");
    EXPECT_NE(resume_key(backend), first) << name;
  }
  const ScopedVariable log("B_LOG", folder.path() / "job-2.log");
  write_file(folder.path() / "unrelated.py", "");
  EXPECT_EQ(resume_key(backend), first);
  write_file(folder.path() / "tiles.py", "size = 8");
  EXPECT_NE(resume_key(backend), first);
}

TEST(Environment, TheKeyFollowsProgramsAndStartUpCode) {
  const TempFolder folder;
  const ScopedVariable path("PYTHONPATH", folder.path());
  const Backend backend{
      .options = {{"command", "sh " + (folder.path() / "run.sh").string() + " {model}"}}};
  std::set<std::string> keys;
  for (const char* text : {"one", "two"}) {
    for (const char* file : {"run.sh", "sitecustomize.py"}) {
      write_file(folder.path() / file, text);
      EXPECT_TRUE(keys.insert(resume_key(backend)).second) << file;
    }
  }
}

TEST(Environment, EverySettingThatCanChangeAVerdictIsInTheKey) {
  std::set<std::string> texts = {judging_text({})};
  for (const Settings& settings : std::vector<Settings>{{.threads = 2},
                                                        {.timeout_seconds = 1},
                                                        {.pack = false},
                                                        {.seed = 1},
                                                        {.samples = 2},
                                                        {.tolerance = Tolerance{0, 0}},
                                                        {.allow_all_zero = false}}) {
    EXPECT_TRUE(texts.insert(judging_text(settings)).second);
  }
  EXPECT_EQ(judging_text({.jobs = 8}), judging_text({}));
}

}  // namespace
}  // namespace opcliff
