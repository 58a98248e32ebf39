// Classifies clouds with an export's points.onnx, and needs only ONNX Runtime.
//
//     c++ -std=c++17 -O2 classify.cpp -I$ORT/include/onnxruntime/core/session -L$ORT/lib -lonnxruntime -o classify
//     ./classify EXPORT [--metres 0.001] [--floor Z] CLOUD.xyz...
//
// A cloud is a text file of "x y z" lines, with z up. Each gets one line: its file, its label, the probability of each
// class, and then that of "unknown" if the model has one. Tabs separate them.

#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <map>
#include <string>
#include <vector>

static std::vector<float> read_points(const std::string& path) {
    std::ifstream file(path);
    std::vector<float> points;
    for (float value; file >> value;) points.push_back(value);
    if (!file.eof() || points.empty() || points.size() % 3) throw std::runtime_error(path + ": expected lines of x y z");
    return points;
}

static void classify(Ort::Session& session, const std::vector<std::string>& classes, const std::string& path,
                     std::map<std::string, float>& hints) {
    const auto cpu = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
    std::vector<float> points = read_points(path);
    const int64_t shape[] = {static_cast<int64_t>(points.size() / 3), 3};
    std::vector<const char*> names = {"points"};
    std::vector<Ort::Value> inputs;
    inputs.push_back(Ort::Value::CreateTensor<float>(cpu, points.data(), points.size(), shape, 2));
    for (auto& [name, value] : hints) {
        names.push_back(name.c_str());
        inputs.push_back(Ort::Value::CreateTensor<float>(cpu, &value, 1, nullptr, 0));
    }

    const char* wanted[] = {"prob", "unknown"};
    const auto outputs = session.Run({}, names.data(), inputs.data(), inputs.size(), wanted, session.GetOutputCount());
    const float* prob = outputs[0].GetTensorData<float>();
    const float unknown = outputs.size() > 1 ? *outputs[1].GetTensorData<float>() : 0;
    const auto best = std::max_element(prob, prob + classes.size()) - prob;
    std::cout << path << '\t' << (unknown > 0.5f ? "unknown" : classes[best]);
    for (size_t label = 0; label < classes.size(); ++label) std::cout << '\t' << prob[label];
    if (outputs.size() > 1) std::cout << '\t' << unknown;
    std::cout << '\n';
}

int main(int count, char** arguments) try {
    if (count < 3) throw std::runtime_error("usage: classify EXPORT [--metres X] [--floor Z] CLOUD.xyz...");
    const std::string folder = arguments[1];
#ifndef _WIN32
    setenv("ORT_DISABLE_TELEMETRY", "1", 0);  // ONNX Runtime reports to Microsoft by default.
#endif
    const Ort::Env environment(ORT_LOGGING_LEVEL_ERROR);
    Ort::Session session(environment, (folder + "/points.onnx").c_str(), Ort::SessionOptions());
    std::ifstream list(folder + "/classes.txt");
    std::vector<std::string> classes;
    for (std::string name; std::getline(list, name);) classes.push_back(name);
    if (static_cast<int64_t>(classes.size()) != session.GetOutputTypeInfo(0).GetTensorTypeAndShapeInfo().GetShape()[1])
        throw std::runtime_error(folder + "/classes.txt does not name the model's classes");

    std::map<std::string, float> hints;
    for (int i = 2; i < count; ++i) {
        const std::string word = arguments[i];
        if ((word == "--metres" || word == "--floor") && i + 1 < count) hints[word.substr(2)] = std::stof(arguments[++i]);
        else classify(session, classes, word, hints);
    }
} catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
}
