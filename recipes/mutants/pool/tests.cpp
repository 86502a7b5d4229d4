#include <doctest/doctest.h>

#include "pool.h"

TEST_CASE("pool rounds a partial block up") {
    Pool pool(8, 16);
    CHECK(pool.allocate(16).value().size() == 1);
    CHECK(pool.allocate(17).value().size() == 2);
}

TEST_CASE("pool gets every block back") {
    Pool pool(8, 16);
    const auto table = pool.allocate(128).value();
    CHECK(pool.available() == 0);
    pool.release(table);
    CHECK(pool.available() == 8);
}

TEST_CASE("pool keeps a shared prefix until its last owner leaves") {
    Pool pool(8, 16);
    const auto prefix = pool.allocate(48).value();
    pool.share(prefix);
    pool.release(prefix);
    CHECK(pool.available() == 5);
    pool.release(prefix);
    CHECK(pool.available() == 8);
}

TEST_CASE("pool turns away a request that does not fit") {
    Pool pool(2, 16);
    CHECK_FALSE(pool.allocate(48).has_value());
    CHECK(pool.available() == 2);
}
