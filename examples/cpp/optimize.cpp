// Code that was written for spvtools::Optimizer, with another header and another namespace.
//
//   c++ -std=c++17 optimize.cpp $(pkg-config --cflags --libs spirhone) -o optimize
//   ./optimize IN.spv OUT.spv
#include <fstream>
#include <iostream>
#include <spirhone.hpp>

int main(int argc, char* argv[]) {
    std::ifstream input(argc == 3 ? argv[1] : "", std::ios::binary);
    if (!input) {
        std::cerr << "usage: optimize IN.spv OUT.spv, where IN.spv can be read\n";
        return 1;
    }
    std::vector<uint32_t> words;
    for (uint32_t word; input.read(reinterpret_cast<char*>(&word), sizeof word);) words.push_back(word);

    spirhone::Optimizer optimizer(SPV_ENV_VULKAN_1_3);
    optimizer.SetMessageConsumer([&](spv_message_level_t, const char*, const spv_position_t&, const char* message) {
        std::cerr << argv[1] << ": " << message << '\n';
    });
    optimizer.RegisterPerformancePasses();
    if (!optimizer.RegisterPassesFromFlags({"--strip-debug"})) return 1;
    if (!optimizer.Run(words.data(), words.size(), &words)) return 1;

    std::ofstream output(argv[2], std::ios::binary);
    output.write(reinterpret_cast<const char*>(words.data()), words.size() * sizeof words[0]);
    std::cout << words.size() << " words\n";
    return output.flush() ? 0 : 1;
}
