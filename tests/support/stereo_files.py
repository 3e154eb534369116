"""Write stereo sequences as the files that users have."""

import cv2


def format_calibration(camera):
    matrices = {
        "camera_matrix": camera.matrix,
        "distortion_coefficients": camera.distortion,
        "rectification_matrix": camera.rectification,
        "projection_matrix": camera.projection,
    }
    header = f"image_width: {camera.width}\nimage_height: {camera.height}\ndistortion_model: plumb_bob\n"
    return header + "".join(
        f"{name}:\n  data: {values.ravel().tolist()}\n" for name, values in matrices.items()
    )


def write_video(path, images, rate=25.0):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), rate, images[0].shape[1::-1])
    for image in images:
        writer.write(image)
    writer.release()


def write_images(directory, images, first_number=5):
    directory.mkdir(parents=True)
    for number, image in enumerate(images, first_number):
        cv2.imwrite(str(directory / f"frame{number}.bmp"), image)
