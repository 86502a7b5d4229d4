// Hands out the fixed-size blocks of a paged KV cache.
#pragma once

#include <optional>
#include <vector>

class Pool {
public:
    using Table = std::vector<int>;

    Pool(int blocks, int block_size);

    // Enough blocks for this many tokens, or nothing if the request has to wait.
    std::optional<Table> allocate(int tokens);
    // Gives these blocks one more owner, as when two requests have the same prefix.
    void share(const Table& table);
    void release(const Table& table);
    int available() const { return static_cast<int>(free_.size()); }

private:
    int take();

    int block_size_;
    std::vector<int> owners_;
    std::vector<int> free_;
};
