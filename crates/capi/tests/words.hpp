#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <vector>

using Words = std::vector<uint32_t>;

inline Words read_words(const std::filesystem::path& path) {
    Words words(std::filesystem::file_size(path) / 4);
    std::ifstream(path, std::ios::binary).read(reinterpret_cast<char*>(words.data()), words.size() * 4);
    return words;
}
