// Any text is a suite that survives being saved and loaded, or gives an Error.

#include <cstdlib>

#include "suite/suite.h"
#include "support/error.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace opcliff;
  static const TempFolder folder;
  std::vector<Case> cases;
  try {
    const Suite suite =
        parse_suite({reinterpret_cast<const char*>(data), size}, folder.path() / "suite.yaml");
    for (const Test& test : suite.tests) {
      if (cases.size() < 4 && input_bytes(*test.sides[0]) < 1 << 16)
        cases.push_back(*test.sides[0]);
    }
  } catch (const Error&) {
    return 0;
  }
  for (const Case& c : cases) {
    for (const Input& input : c.inputs) input_values(input, 0);
    const std::string text = suite_text({c});
    const Suite again = parse_suite(text, folder.path() / "again.yaml");
    if (suite_text({*again.tests.at(0).sides.at(0)}) != text) std::abort();
  }
  return 0;
}
