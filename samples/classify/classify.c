// Classifies a picture, and prints the five likeliest classes with their scores.
//
//   classify MODEL.mcb PICTURE.pnm
//
// The model takes one float32 image [1, channels, height, width] with values from 0 to 1, and gives
// a score for each class. The picture is a binary PGM or PPM file of any size.

#include <modelc/modelc.h>

#include <stdio.h>
#include <stdlib.h>

enum { kShown = 5, kLargestSide = 16384 };

typedef struct Picture {
  int width, height, channels, white;
  unsigned char *samples;
} Picture;

// The next number of a PNM header, which may follow comments. Zero if there is none.
static int readNumber(FILE *file) {
  int number = 0;
  char mark;
  while (fscanf(file, " %c", &mark) == 1 && mark == '#')
    while (mark != '\n' && fscanf(file, "%c", &mark) == 1) {
    }
  if (feof(file) || ungetc(mark, file) == EOF || fscanf(file, "%6d", &number) != 1)
    return 0;
  return number > 0 && number <= kLargestSide ? number : 0;
}

static int readSamples(FILE *file, Picture *picture) {
  int kind = fgetc(file) == 'P' ? fgetc(file) : 0;
  if (kind != '5' && kind != '6')
    return 0;
  picture->channels = kind == '5' ? 1 : 3;
  picture->width = readNumber(file);
  picture->height = readNumber(file);
  picture->white = readNumber(file);
  size_t count = (size_t)picture->width * picture->height * picture->channels;
  if (count == 0 || picture->white == 0 || picture->white > 255 || fgetc(file) == EOF)
    return 0;
  picture->samples = malloc(count);
  return picture->samples && fread(picture->samples, 1, count, file) == count;
}

static int readPicture(const char *path, Picture *picture) {
  FILE *file = fopen(path, "rb");
  if (!file) {
    perror(path);
    return 0;
  }
  int whole = readSamples(file, picture);
  fclose(file);
  if (!whole)
    fprintf(stderr, "error: %s: not a whole binary PGM or PPM file with 8-bit samples\n", path);
  return whole;
}

// The mean of the samples that one element of the model's input covers.
static float sampleArea(const Picture *picture, const int64_t shape[4], int64_t channel, int64_t y,
                        int64_t x) {
  int64_t top = y * picture->height / shape[2], left = x * picture->width / shape[3];
  int64_t bottom = ((y + 1) * picture->height + shape[2] - 1) / shape[2];
  int64_t right = ((x + 1) * picture->width + shape[3] - 1) / shape[3];
  double sum = 0, count = 0;
  for (int64_t row = top; row < bottom; ++row)
    for (int64_t column = left; column < right; ++column)
      for (int own = 0; own < picture->channels; ++own)
        if (own == channel || shape[1] != picture->channels) {
          sum += picture->samples[(row * picture->width + column) * picture->channels + own];
          ++count;
        }
  return (float)(sum / count / picture->white);
}

static void printLikeliest(const modelc_tensor *output) {
  const float *scores = output->data;
  int64_t count = 1;
  for (uint32_t axis = 0; axis < output->rank; ++axis)
    count *= output->shape[axis];
  int64_t shown[kShown];
  for (int place = 0; place < kShown && place < count; ++place) {
    int64_t best = -1;
    for (int64_t index = 0; index < count; ++index) {
      int taken = 0;
      for (int earlier = 0; earlier < place; ++earlier)
        taken |= shown[earlier] == index;
      if (!taken && (best < 0 || scores[index] > scores[best]))
        best = index;
    }
    shown[place] = best;
    printf("%ld: %g\n", (long)best, scores[best]);
  }
}

static int classify(modelc_bundle *bundle, modelc_session *session, const Picture *picture) {
  const modelc_tensor_info *wanted = modelc_bundle_get_input(bundle, 0);
  const modelc_tensor_info *scores = modelc_bundle_get_output(bundle, 0);
  if (!wanted || wanted->rank != 4 || wanted->shape[1] < 1 || wanted->shape[2] < 1 ||
      wanted->shape[3] < 1 || !scores || scores->type != MODELC_TYPE_FLOAT32) {
    fprintf(stderr, "error: the model must take an image of fixed size, and give float32 scores\n");
    return 0;
  }

  const int64_t shape[] = {1, wanted->shape[1], wanted->shape[2], wanted->shape[3]};
  float *pixels = malloc(sizeof(float) * (size_t)(shape[1] * shape[2] * shape[3]));
  if (!pixels) {
    fprintf(stderr, "error: out of memory\n");
    return 0;
  }
  for (int64_t channel = 0; channel < shape[1]; ++channel)
    for (int64_t y = 0; y < shape[2]; ++y)
      for (int64_t x = 0; x < shape[3]; ++x)
        pixels[(channel * shape[2] + y) * shape[3] + x] = sampleArea(picture, shape, channel, y, x);

  const modelc_tensor input = {wanted->name, MODELC_TYPE_FLOAT32, 4, shape, pixels};
  const modelc_tensor *outputs = NULL;
  if (modelc_session_run(session, &input, 1, &outputs) == MODELC_OK)
    printLikeliest(&outputs[0]);
  else
    fprintf(stderr, "error: %s\n", modelc_last_error());
  free(pixels);
  return outputs != NULL;
}

int main(int argc, char **argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: %s MODEL.mcb PICTURE.pnm\n", argv[0]);
    return 2;
  }
  modelc_bundle *bundle = NULL;
  modelc_device *device = NULL;
  modelc_model *model = NULL;
  modelc_session *session = NULL;
  Picture picture = {0};

  int done = 0;
  if (modelc_bundle_open_file(argv[1], NULL, &bundle) || modelc_device_create(NULL, &device) ||
      modelc_model_create(device, bundle, NULL, &model) ||
      modelc_session_create(model, NULL, &session))
    fprintf(stderr, "error: %s\n", modelc_last_error());
  else
    done = readPicture(argv[2], &picture) && classify(bundle, session, &picture);

  free(picture.samples);
  modelc_session_release(session);
  modelc_model_release(model);
  modelc_device_release(device);
  modelc_bundle_release(bundle);
  return done ? 0 : 1;
}
