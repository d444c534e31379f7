// Runs a SavedModel through TensorFlow's C API, with no Python: serve MODEL INPUT OUTPUT LIBRARY...
// INPUT and OUTPUT name nodes of its graph. It feeds the floats 0 to 11 as [1, 3, 4, 1], and prints the
// result.
#include <stdio.h>
#include <stdlib.h>

#include "tensorflow/c/c_api.h"

static void Check(const TF_Status* status) {
  if (TF_GetCode(status) == TF_OK) return;
  fprintf(stderr, "%s\n", TF_Message(status));
  exit(1);
}

int main(int argc, char** argv) {
  TF_Status* status = TF_NewStatus();
  for (int i = 4; i < argc; ++i) {
    TF_LoadLibrary(argv[i], status);
    Check(status);
  }
  const char* tag = "serve";
  TF_Graph* graph = TF_NewGraph();
  TF_Session* session =
      TF_LoadSessionFromSavedModel(TF_NewSessionOptions(), NULL, argv[1], &tag, 1, graph, NULL, status);
  Check(status);

  const int64_t shape[] = {1, 3, 4, 1};
  TF_Tensor* image = TF_AllocateTensor(TF_FLOAT, shape, 4, 12 * sizeof(float));
  for (int i = 0; i < 12; ++i) ((float*)TF_TensorData(image))[i] = i;
  const TF_Output input = {TF_GraphOperationByName(graph, argv[2]), 0};
  const TF_Output output = {TF_GraphOperationByName(graph, argv[3]), 0};
  TF_Tensor* result;
  TF_SessionRun(session, NULL, &input, &image, 1, &output, &result, 1, NULL, 0, NULL, status);
  Check(status);
  for (int64_t i = 0; i < TF_TensorElementCount(result); ++i)
    printf("%g\n", ((float*)TF_TensorData(result))[i]);
  TF_DeleteSession(session, status);
  Check(status);
  return 0;
}
