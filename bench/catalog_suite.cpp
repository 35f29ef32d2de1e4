// Writes a suite of the catalogue's small cases: catalog_suite FILE COUNT SEED.

#include <cstdio>
#include <string>

#include "catalog/catalog.h"
#include "suite/suite.h"
#include "support/random.h"

int main(int argc, char** argv) try {
  using opcliff::edges;
  const std::vector<std::string> words(argv, argv + argc);
  const size_t count = std::stoul(words.at(2));
  opcliff::Random random(std::stoul(words.at(3)));
  std::vector<opcliff::Case> cases;
  for (size_t turn = 0; cases.size() < count; ++turn) {
    const auto& subject = opcliff::subjects()[turn % opcliff::subjects().size()];
    size_t edge = 0;
    do {
      edge = subject.edges[random.bits() % subject.edges.size()];
    } while (edges()[edge].elements > 1 << 12);
    if (auto c = make_case(subject, edge, random.bits() % 1'000'000))
      cases.push_back(std::move(*c));
  }
  opcliff::save_suite(words.at(1), cases);
  return 0;
} catch (const std::exception& problem) {
  std::fputs("usage: catalog_suite FILE COUNT SEED\n", stderr);
  std::fputs(problem.what(), stderr);
  return 2;
}
