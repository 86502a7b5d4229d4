// On its own, because it is the one slow file to compile and no mutant touches it.
#if !__has_include(<doctest/doctest.h>)
#error "doctest is missing: apt install doctest-dev, or brew install doctest"
#endif
#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <doctest/doctest.h>
