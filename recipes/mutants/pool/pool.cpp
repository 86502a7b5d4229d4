#include "pool.h"

#include <cassert>

Pool::Pool(int blocks, int block_size) : block_size_(block_size), owners_(blocks) {
    for (int block = blocks - 1; block >= 0; --block) free_.push_back(block);
}

std::optional<Pool::Table> Pool::allocate(int tokens) {
    const int needed = (tokens + block_size_ - 1) / block_size_;
    if (needed > available()) return std::nullopt;
    Table table;
    table.reserve(needed);
    for (int i = 0; i < needed; ++i) table.push_back(take());
    return table;
}

void Pool::share(const Table& table) {
    for (int block : table) ++owners_[block];
}

void Pool::release(const Table& table) {
    for (int block : table) {
        if (--owners_[block] == 0) free_.push_back(block);
    }
}

int Pool::take() {
    assert(!free_.empty());
    const int block = free_.back();
    free_.pop_back();
    owners_[block] = 1;
    return block;
}
