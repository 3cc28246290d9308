// Tests the C functions and the C++ class. It takes the build folder of examples/cmake.
#undef NDEBUG
#include <cassert>
#include <cmath>
#include <cstring>
#include <spirhone.hpp>
#include <thread>

#include "words.hpp"

static Words blur, optimized_blur, vertex, fragment;
static spirhone_context* context;

static spirhone_module view(const Words& words) { return {words.data(), words.size()}; }
static Words copy(spirhone_module module) { return {module.words, module.words + module.count}; }
static bool has(const char* text, const char* part) { return std::strstr(text, part); }

static bool fails(spirhone_status status, spirhone_status expected, const char* part) {
    return status == expected && has(spirhone_error(context), part);
}

static spirhone_status set_flags(std::vector<const char*> flags) {
    return spirhone_set_flags(context, flags.data(), flags.size());
}

static void optimizes_as_the_command_does() {
    spirhone_module first, second;
    assert(spirhone_optimize(context, view(blur), &first) == SPIRHONE_OK && copy(first) == optimized_blur);
    assert(!*spirhone_error(context) && !*spirhone_report(context) && !spirhone_warning(context, 0));

    // A result survives a failure, and can be the next input.
    assert(spirhone_optimize(context, {blur.data(), 3}, &second) == SPIRHONE_INVALID);
    assert(set_flags({"--strip-debug", "--time-report"}) == SPIRHONE_OK);
    assert(spirhone_optimize(context, first, &second) == SPIRHONE_OK && second.count < first.count);
    assert(has(spirhone_report(context), "total"));
}

static void explains_bad_calls() {
    spirhone_module output;
    assert(fails(set_flags({"--nonsense"}), SPIRHONE_BAD_FLAG, "--nonsense"));
    assert(fails(set_flags({nullptr}), SPIRHONE_BAD_ARGUMENT, "NULL"));
    assert(fails(set_flags({"\xff"}), SPIRHONE_BAD_ARGUMENT, "UTF-8"));
    assert(fails(spirhone_optimize(context, {nullptr, 9}, &output), SPIRHONE_BAD_ARGUMENT, "words"));
    assert(fails(spirhone_optimize(context, {nullptr, 0}, &output), SPIRHONE_INVALID, "truncated"));
    assert(fails(spirhone_optimize(context, view(blur), nullptr), SPIRHONE_BAD_ARGUMENT, "output"));
    assert(spirhone_optimize(nullptr, view(blur), &output) == SPIRHONE_BAD_ARGUMENT);

    Words broken = blur;
    broken[7] = 0;
    assert(spirhone_optimize(context, view(broken), &output) == SPIRHONE_INVALID);
    assert(spirhone_error_word(context) == 7);
    assert(spirhone_optimize(context, view(blur), &output) == SPIRHONE_OK && copy(output) == optimized_blur);
}

static void warns_of_what_it_does_not_know() {
    Words future = blur;
    future.insert(future.begin() + 7, 1 << 16 | 0xfff0);
    spirhone_module output;
    assert(spirhone_optimize(context, view(future), &output) == SPIRHONE_OK && copy(output) == future);
    assert(has(spirhone_warning(context, 0), "copied unchanged") && !spirhone_warning(context, 1));
}

static void links() {
    spirhone_module modules[] = {view(fragment), view(vertex)}, others[2];
    const spirhone_stage stages[] = {{0, "main"}, {1, nullptr}};
    const spirhone_pipeline pipeline = {stages, 2};
    const spirhone_link_options options = {&pipeline, 1, false, false};
    assert(spirhone_link(context, modules, 2, &options, others) == SPIRHONE_OK);
    const Words listed = copy(others[0]);
    assert(fails(spirhone_link(context, modules, 1, &options, others), SPIRHONE_REFUSED, "no module 1"));

    assert(set_flags({"--verify"}) == SPIRHONE_OK);
    assert(spirhone_link(context, modules, 2, nullptr, modules) == SPIRHONE_OK && copy(modules[0]) == listed);
    assert(!spirhone_warning(context, 0));
    const char* json;
    assert(spirhone_link_report(context, 0, &json) == SPIRHONE_OK && has(json, "\"constants\":4"));
    assert(spirhone_link_report(context, 1, &json) == SPIRHONE_REFUSED);
}

static void specializes_and_verifies() {
    spirhone_prepared* prepared;
    assert(spirhone_prepare(context, view(blur), &prepared) == SPIRHONE_OK);
    const spirhone_constant by_id = {0, 3, nullptr, nullptr}, by_name = {0, 0, "TAPS", "3"};
    const spirhone_constant unknown = {0, 0, "TAP", "3"};
    spirhone_module variant;
    assert(fails(spirhone_specialize(context, prepared, &unknown, 1, true, &variant), SPIRHONE_REFUSED, "TAP"));
    assert(spirhone_specialize(context, prepared, &by_id, 1, true, &variant) == SPIRHONE_OK);
    std::thread([&] {
        spirhone_context* own = spirhone_context_create();
        spirhone_module same;
        assert(spirhone_specialize(own, prepared, &by_name, 1, true, &same) == SPIRHONE_OK);
        assert(copy(same) == copy(variant));
        spirhone_context_destroy(own);
    }).join();
    spirhone_prepared_destroy(prepared);

    spirhone_verify_options options = {false, true, 0, 0, &by_name, 1};
    spirhone_comparison found;
    assert(spirhone_verify(context, view(blur), variant, &options, &found) == SPIRHONE_OK);
    assert(found.verdict == SPIRHONE_SAME && !found.inputs);
    options.constant_count = 0;
    assert(spirhone_verify(context, view(blur), variant, &options, &found) == SPIRHONE_OK);
    assert(found.verdict == SPIRHONE_DIFFERENT && has(found.description, "different") && has(found.inputs, "{"));
    assert(fails(spirhone_verify(context, view(blur), {}, nullptr, &found), SPIRHONE_INVALID, "module 1"));
}

static void hoists_and_fills() {
    spirhone_preamble_options options = {};
    spirhone_split split;
    assert(fails(spirhone_preamble(context, view(blur), &options, &split), SPIRHONE_REFUSED, "binding 0:0"));
    options.binding = 7;
    assert(spirhone_preamble(context, view(blur), &options, &split) == SPIRHONE_OK);
    assert(split.shader.count < optimized_blur.size() && has(split.manifest, "push_constants"));

    spirhone_filler* filler;
    assert(spirhone_filler_create(context, split.compute, &filler) == SPIRHONE_OK);
    assert(spirhone_filler_size(filler) == split.block_size);
    assert(spirhone_filler_input_at(filler, 0)->is_push_constants && !spirhone_filler_input_at(filler, 1));
    const spirhone_constant constants[] = {{0, 0, "TAPS", "4"}, {0, 0, "GAMMA", "2"}};
    assert(spirhone_filler_specialize(context, filler, constants, 2) == SPIRHONE_OK);

    const float parameters[8] = {1, 1, 1, 1, 0, 1, /* exposure */ 10, 1};
    spirhone_bytes input = {parameters, sizeof parameters};
    std::vector<float> block(split.block_size / 4);
    assert(spirhone_fill(context, filler, &input, 1, block.data(), split.block_size) == SPIRHONE_OK);
    bool has_gain = false;
    for (float value : block) has_gain |= value == std::exp2(10 / 2) / 4;
    assert(has_gain);
    input.size = 4;
    assert(spirhone_fill(context, filler, &input, 1, block.data(), split.block_size) == SPIRHONE_REFUSED);
    spirhone_filler_destroy(filler);
}

static void stands_in_for_spvtools() {
    spirhone::Optimizer optimizer(SPV_ENV_VULKAN_1_0);
    std::vector<std::string> errors;
    optimizer.SetMessageConsumer([&](auto level, auto, auto, const char* message) {
        assert(level == SPV_MSG_ERROR);
        errors.push_back(message);
    });
    assert(!optimizer.RegisterPassesFromFlags({"--strip-debug", "--nonsense"}));
    Words words = blur;
    assert(optimizer.RegisterPerformancePasses().Run(words.data(), words.size(), &words) && words == optimized_blur);

    words[1] = 0x10500;
    assert(!optimizer.Run(words.data(), words.size(), &words) && words.size() == optimized_blur.size());
    assert(errors.size() == 2 && has(errors[0].c_str(), "--nonsense") && has(errors[1].c_str(), "vulkan1.0"));
    for (int env = SPV_ENV_UNIVERSAL_1_0; env <= SPV_ENV_VULKAN_1_4; env++) {
        spirhone::Optimizer other(static_cast<spv_target_env>(env));
        assert(other.RegisterSizePasses().Run(blur.data(), blur.size(), &words) == (env != SPV_ENV_WEBGPU_0));
    }

    spirhone::OptimizerOptions options;
    options.set_run_validator(false);
    options.set_preserve_bindings(true);
    options.set_preserve_spec_constants(true);
    assert(optimizer.RegisterLegalizationPasses(true).Run(blur.data(), blur.size(), &words, options));
    options.set_max_id_bound(20);
    assert(!optimizer.Run(blur.data(), blur.size(), &words, options));
}

int main(int argc, char* argv[]) {
    assert(argc == 2 && *spirhone_version());
    const std::filesystem::path folder = argv[1];
    blur = read_words(folder / "compiled/blur.frag.spv");
    optimized_blur = read_words(folder / "optimized/blur.frag.spv");
    vertex = read_words(folder / "compiled/fog.vert.spv");
    fragment = read_words(folder / "compiled/fog.frag.spv");
    for (auto test : {optimizes_as_the_command_does, explains_bad_calls, warns_of_what_it_does_not_know, links,
                      specializes_and_verifies, hoists_and_fills, stands_in_for_spvtools}) {
        context = spirhone_context_create();
        test();
        spirhone_context_destroy(context);
    }
}
