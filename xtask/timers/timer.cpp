// The C and C++ side of `xtask bench-commands`: timer COMMAND FLAGS FILE...
// Each line of input is a number of calls. The reply is their nanoseconds of CPU time and the words of a result.
#include <ctime>
#include <iostream>
#include <map>
#include <spirhone.hpp>
#include <sstream>

#include "../../crates/capi/tests/words.hpp"

static long long thread_time() {
    timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1'000'000'000LL + now.tv_nsec;
}

int main(int argc, char* argv[]) {
    spirhone_context* context = spirhone_context_create();
    const auto check = [&](bool succeeded) {
        if (succeeded) return;
        std::cerr << argv[1] << " failed: " << spirhone_error(context) << '\n';
        std::exit(1);
    };

    std::istringstream line(argv[2]);
    const std::vector<std::string> flags{std::istream_iterator<std::string>(line), {}};
    std::vector<const char*> texts;
    for (const std::string& flag : flags) texts.push_back(flag.c_str());
    check(spirhone_set_flags(context, texts.data(), texts.size()) == SPIRHONE_OK);
    spirhone::Optimizer optimizer(SPV_ENV_UNIVERSAL_1_6);
    check(optimizer.RegisterPassesFromFlags(flags));

    std::vector<Words> files;
    for (int index = 3; index < argc; index++) files.push_back(read_words(argv[index]));
    std::vector<spirhone_module> in, out(files.size());
    for (const Words& words : files) in.push_back({words.data(), words.size()});

    Words vector;
    spirhone_prepared* prepared = nullptr;
    const auto variant = [&] {
        if (!prepared) check(spirhone_prepare(context, in[0], &prepared) == SPIRHONE_OK);
        return spirhone_specialize(context, prepared, nullptr, 0, true, &out[0]);
    };
    const std::map<std::string, std::function<spirhone_status()>> commands{
        {"optimize", [&] { return spirhone_optimize(context, in[0], &out[0]); }},
        {"class", [&] {
             check(optimizer.Run(in[0].words, in[0].count, &vector));
             out[0].count = vector.size();
             return SPIRHONE_OK;
         }},
        {"link", [&] { return spirhone_link(context, in.data(), in.size(), nullptr, out.data()); }},
        {"variant", variant},
        {"specialize", [&] {
             spirhone_prepared_destroy(std::exchange(prepared, nullptr));
             return variant();
         }},
        {"preamble", [&] {
             const spirhone_preamble_options options{7, 99, 0, false, nullptr};
             spirhone_split split{};
             const spirhone_status status = spirhone_preamble(context, in[0], &options, &split);
             out[0] = split.shader;
             return status;
         }},
        {"verify", [&] {
             spirhone_comparison comparison;
             return spirhone_verify(context, in[0], in[1], nullptr, &comparison);
         }},
    };
    const auto& command = commands.at(argv[1]);
    for (int calls; std::cin >> calls;) {
        const long long start = thread_time();
        while (calls--) check(command() == SPIRHONE_OK);
        std::cout << thread_time() - start << ' ' << out[0].count << std::endl;
    }
    spirhone_prepared_destroy(prepared);
    spirhone_context_destroy(context);
}
