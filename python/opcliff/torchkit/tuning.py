"""Takes the choice of a Triton kernel's configuration away from the clock.

Timing compiles every configuration for each new size, and then runs only the one that wins on this
GPU on this day. Any of them may win elsewhere, so a case says which it runs.
"""

from __future__ import annotations

import copy
import gc
import os
import sys
from typing import Any


def most_configurations() -> int:
    """Of any autotuner that has been defined. A kernel may call another one at another size."""
    if (module := sys.modules.get("triton.runtime.autotuner")) is None:
        return 0
    tuners = (each for each in gc.get_objects() if issubclass(type(each), module.Autotuner))
    return max((len(each.configs) for each in tuners), default=0)


def choose_configuration(number: int) -> None:
    """Triton's autotuners take this one of their configurations, from 1; with 0, the fastest."""
    if (module := sys.modules.get("triton.runtime.autotuner")) is None:
        return
    own_run = getattr(module.Autotuner.run, "own", module.Autotuner.run)

    # Only a key's first call is tuned, and a kernel may be wrong on either kind of call.
    caches: dict[Any, Any] = {}

    def run(self: Any, *args: Any, **kwargs: Any) -> Any:
        tuner = copy.copy(self)

        def compiles(config: Any) -> bool:
            try:
                return bool(type(self)._bench(tuner, *args, config=config, **kwargs) == [0])
            except Exception as error:  # The interpreter has no error for a static assertion.
                is_interpreted = os.environ.get("TRITON_INTERPRET") == "1"
                if is_interpreted and isinstance(error.__cause__ or error, AssertionError):
                    return False
                raise

        def chosen(meta: Any) -> Any:
            """The next that pruning allows and that compiles. As in tuning, it gets a trial run."""
            allowed = type(self).prune_configs(tuner, meta)
            listed = self.configs if all(each in self.configs for each in allowed) else allowed
            first = (number - 1) % len(listed)
            order = [each for each in [*listed[first:], *listed[:first]] if each in allowed]
            return [next(filter(compiles, order), order[0])]

        tuner.cache = caches.setdefault(self, {})
        tuner.cache_results, tuner.prune_configs = False, chosen
        tuner.do_bench = lambda call, **_: [call() or 0]
        tuner._bench = lambda *_, **__: [0]
        result = own_run(tuner, *args, **kwargs)
        self.best_config = tuner.best_config
        return result

    vars(run)["own"] = own_run
    module.Autotuner.run = run if number else own_run
