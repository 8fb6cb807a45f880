#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <cstdlib>

int main(int argc, char** argv) {
  doctest::Context context(argc, argv);
  if (std::getenv("ENCODING_FULL_TESTS") == nullptr)
    context.addFilter("test-suite-exclude", "full");
  return context.run();
}
