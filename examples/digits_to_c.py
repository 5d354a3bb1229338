"""Put a certified 256-byte digit classifier into C."""

import numpy as np

import ironsketch as isk

X, y, X_test, y_test = isk.datasets.load_mnist_3v7()
grey, grey_test = (np.round(pixels * 255).astype(np.uint8) for pixels in (X, X_test))

# Train in the units that the device will see, so that the certificate speaks of exactly its inputs.
threat = isk.Linf(25, bounds=(0, 255), step=1)
model = isk.CompactClassifier(budget=256, threat=threat, random_state=0).fit(grey, y)
certificate = isk.certify(model, grey_test, y_test, threat)
print(f"{model.nbytes_} bytes: {certificate.accuracy:.1%} stay right when every pixel moves by up to 25 grey levels.")
assert certificate.accuracy > 0.94

isk.export(model, "digits.h", input="uint8")  # int digits_predict(const digits_input_t *x)
