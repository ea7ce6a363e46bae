// SPDX-License-Identifier: Apache-2.0
// A stand-in with the name and arguments of Rodinia-HLS's K-means, whose sizes are fixed too.
enum {
    POINTS = 1000,
    FEATURES = 34,
    CLUSTERS = 5,
};

static float distance(const float *point, const float *centre) {
    float sum = 0;
    for (int feature = 0; feature < FEATURES; feature++)
        sum += (point[feature] - centre[feature]) * (point[feature] - centre[feature]);
    return sum;
}

void workload(float *feature, float *clusters, int *membership) {
    for (int point = 0; point < POINTS; point++, feature += FEATURES) {
        int best = 0;
        for (int other = 1; other < CLUSTERS; other++)
            if (distance(feature, clusters + other * FEATURES) <
                distance(feature, clusters + best * FEATURES))
                best = other;
        membership[point] = best;
    }
}
