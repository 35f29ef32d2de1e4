#include "session/agent.h"

#include "cli/commands.h"

namespace opcliff {

Action define_agent(const Flags& flags) {
  auto settings = std::make_shared<std::string>();
  auto engine = std::make_shared<EngineOptions>();
  flags.required("--settings", *settings, "JSON", "What the client has worked out from its flags");
  add_flags(flags, *engine);
  return [settings, engine] {
    serve_cluster(*engine, *settings);
    return 0;
  };
}

}  // namespace opcliff
