// As timer.rs, through the C functions, or through the C++ class if the first argument is "C++".
#include <ctime>
#include <iostream>
#include <spirhone.hpp>

#include "../tests/words.hpp"

static long long thread_time() {
    timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1'000'000'000LL + now.tv_nsec;
}

int main(int argc, char* argv[]) {
    const bool uses_class = argv[1] == std::string("C++");
    std::vector<Words> modules;
    for (int index = 2; index < argc; index++) modules.push_back(read_words(argv[index]));
    spirhone_context* context = spirhone_context_create();
    spirhone::Optimizer optimizer(SPV_ENV_UNIVERSAL_1_6);
    optimizer.RegisterPerformancePasses();
    Words vector;
    spirhone_module view;
    for (std::string line; std::getline(std::cin, line);) {
        const long long start = thread_time();
        size_t words = 0;
        for (const Words& module : modules) {
            if (uses_class ? !optimizer.Run(module.data(), module.size(), &vector)
                           : spirhone_optimize(context, {module.data(), module.size()}, &view) != SPIRHONE_OK) {
                return 1;
            }
            words += uses_class ? vector.size() : view.count;
        }
        std::cout << thread_time() - start << ' ' << words << std::endl;
    }
    spirhone_context_destroy(context);
}
