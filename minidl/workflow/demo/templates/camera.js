// The camera. Gradio runs this with the panel's `element`, and `trigger` to send it an event.
// Gradio's own camera stream does not recover once the computer has slept or stalled.
const video = element.querySelector("video");
const button = element.querySelector("button");
const refusal = element.querySelector(".notice");

function use(stream) {
  video.srcObject?.getTracks().forEach((track) => track.stop());
  video.srcObject = stream;
  button.textContent = stream ? "Stop the camera" : "Start the camera";
}

button.onclick = async () => {
  if (video.srcObject) return use(null);
  try {
    const wanted = { width: 1280, height: 720, facingMode: "environment" };
    use(await navigator.mediaDevices.getUserMedia({ video: wanted }));
    refusal.hidden = true;
  } catch {
    refusal.hidden = false;
  }
};

setInterval(() => {
  if (!video.offsetParent) use(null); // another tab of the page is in front
  if (!video.srcObject || video.readyState < video.HAVE_CURRENT_DATA) return;
  const canvas = document.createElement("canvas");
  [canvas.width, canvas.height] = [video.videoWidth, video.videoHeight];
  canvas.getContext("2d").drawImage(video, 0, 0); // not mirrored: left and right may be classes
  trigger("input", { jpeg: canvas.toDataURL("image/jpeg", 0.92).split(",")[1] });
}, 250);
