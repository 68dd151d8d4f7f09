// Loads a SavedModel and runs requests through the calls that TF Serving makes. check.py builds and drives it.
//
//   load_check VERSION CALL...
//
// A CALL is a folder, named for its signature. Each file in its inputs/ is a TensorProto, and so is each file that
// this program writes to its outputs/.

#include <filesystem>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "tensorflow/cc/saved_model/loader.h"
#include "tensorflow/cc/saved_model/util.h"
#include "tensorflow/core/platform/env.h"

namespace fs = std::filesystem;
namespace tf = tensorflow;

absl::Status Answer(const tf::SavedModelBundle& bundle, const fs::path& call) {
  const auto found = bundle.GetSignatures().find(call.filename().string());
  if (found == bundle.GetSignatures().end()) return absl::NotFoundError("No signature " + call.filename().string());
  const tf::SignatureDef& signature = found->second;

  google::protobuf::Map<std::string, tf::TensorProto> request;
  for (const fs::path& file : fs::directory_iterator(call / "inputs")) {
    TF_RETURN_IF_ERROR(tf::ReadBinaryProto(tf::Env::Default(), file.string(), &request[file.filename().string()]));
  }
  std::vector<std::pair<std::string, tf::Tensor>> feeds;
  TF_RETURN_IF_ERROR(tf::saved_model::GetInputValues(signature, request, feeds));

  std::vector<std::string> names, fetches;
  for (const auto& [name, info] : signature.outputs()) {
    names.push_back(name);
    fetches.push_back(info.name());
  }
  std::vector<tf::Tensor> outputs;
  TF_RETURN_IF_ERROR(bundle.GetSession()->Run(feeds, fetches, {}, &outputs));

  fs::create_directory(call / "outputs");
  for (size_t i = 0; i < outputs.size(); ++i) {
    tf::TensorProto output;
    outputs[i].AsProtoField(&output);
    TF_RETURN_IF_ERROR(tf::WriteBinaryProto(tf::Env::Default(), (call / "outputs" / names[i]).string(), output));
  }
  return absl::OkStatus();
}

int main(int argc, char** argv) {
  if (argc < 2) {
    std::cerr << "Usage: load_check VERSION CALL...\n";
    return 2;
  }
  tf::SavedModelBundle bundle;
  absl::Status status = tf::LoadSavedModel({}, {}, argv[1], {"serve"}, &bundle);
  for (int i = 2; i < argc && status.ok(); ++i) status = Answer(bundle, argv[i]);
  if (!status.ok()) std::cerr << status.ToString() << "\n";
  return status.ok() ? 0 : 1;
}
