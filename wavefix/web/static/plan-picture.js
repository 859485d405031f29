// From a user's picture and two marks on it to an upright image with an extent in metres.

import { cornersOf, distance, extentOf } from "./floor-view.js";

const LONGEST_SIDE_PX = 4096; // the most that every phone's canvas holds
const LARGEST_FILE_BYTES = 64 * 2 ** 20;
const LARGEST_PNG_BYTES = 4 * 2 ** 20;
const SLIP_RAD = (1.5 * Math.PI) / 180; // a smaller turn is taken for the finger's error

export async function decode(address) {
  const image = Object.assign(new Image(), { src: address });
  await image.decode().catch(() => {
    throw new Error("That file cannot be shown. Save the plan as a PNG or JPEG image.");
  });
  return image;
}

/** A canvas of the picture as the browser shows it: turned as its EXIF says, and without that or other metadata. */
export async function fromFile(file) {
  if (file.size > LARGEST_FILE_BYTES) throw new Error("That file is over 64 MiB. Save the plan smaller.");
  const address = URL.createObjectURL(file);
  const image = await decode(address).finally(() => URL.revokeObjectURL(address));
  return redrawn(image, [0, 0, image.width, image.height], new DOMMatrix()).image;
}

export const moved = (matrix, [x, y]) => [matrix.a * x + matrix.c * y + matrix.e, matrix.b * x + matrix.d * y + matrix.f];

/** The image at `extent`, after `matrix` has moved it: a new canvas, and its extent. */
export function redrawn(image, extent, matrix) {
  const [left, bottom, right, top] = extentOf(cornersOf(extent).map((corner) => moved(matrix, corner)));
  const [width, height] = [extent[2] - extent[0], extent[3] - extent[1]];
  const unchanged = image.width / width / Math.hypot(matrix.a, matrix.b);
  const pixelsPerMetre = Math.min(unchanged, LONGEST_SIDE_PX / Math.max(right - left, top - bottom));
  const canvas = document.createElement("canvas");
  canvas.width = Math.max(Math.round((right - left) * pixelsPerMetre), 1);
  canvas.height = Math.max(Math.round((top - bottom) * pixelsPerMetre), 1);
  const pen = Object.assign(canvas.getContext("2d"), { fillStyle: "#fff", imageSmoothingQuality: "high" });
  pen.fillRect(0, 0, canvas.width, canvas.height);
  pen.setTransform(
    new DOMMatrix()
      .scale(canvas.width / (right - left), -canvas.height / (top - bottom))
      .translate(-left, -top)
      .multiply(matrix)
      .translate(extent[0], extent[3])
      .scale(width / image.width, -height / image.height),
  );
  pen.drawImage(image, 0, 0, image.width, image.height);
  return { image: canvas, extent: [left, bottom, right, top] };
}

/** Drawings stay sharp as PNG; photographs would be too large. */
export async function encode(canvas, isPhoto) {
  const as = (type) => new Promise((resolve) => canvas.toBlob(resolve, type, 0.88));
  const png = isPhoto ? null : await as("image/png");
  return png?.size <= LARGEST_PNG_BYTES ? png : as("image/jpeg");
}

/** The scaling that makes the marks so many metres apart, and takes `origin` to (0, 0). */
export function byDistance([a, b], metres, origin) {
  return new DOMMatrix().scale(metres / distance(a, b)).translate(-origin[0], -origin[1]);
}

/** The scaling, turn and shift that take the marks to the given places. */
export function byPlaces(marks, places, isMirrored) {
  const flip = isMirrored ? -1 : 1;
  const bearing = ([a, b], sign) => Math.atan2(sign * (b[1] - a[1]), b[0] - a[0]);
  const middle = ([a, b]) => [(a[0] + b[0]) / 2, (a[1] + b[1]) / 2];
  const turn = bearing(places, 1) - bearing(marks, flip);
  const square = Math.round(turn / (Math.PI / 2)) * (Math.PI / 2);
  const scale = distance(...places) / distance(...marks);
  return new DOMMatrix()
    .translate(...middle(places))
    .rotate(((Math.abs(turn - square) < SLIP_RAD ? square : turn) * 180) / Math.PI)
    .scale(scale, flip * scale)
    .translate(...middle(marks).map((metres) => -metres));
}
