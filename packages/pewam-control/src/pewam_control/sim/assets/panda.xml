<!-- A Franka Emika Panda without its hand. The joint frames and the position, speed and torque
     limits are the maker's published ones. The shapes and masses are approximate. -->
<mujoco model="panda">
  <compiler angle="radian"/>
  <default>
    <geom type="capsule" rgba="0.95 0.95 0.96 1"/>
    <default class="trim">
      <geom type="cylinder" rgba="0.17 0.18 0.2 1" contype="0" conaffinity="0" density="0"/>
    </default>
  </default>
  <custom>
    <numeric name="max_speed" data="2.175 2.175 2.175 2.175 2.61 2.61 2.61"/>
  </custom>
  <worldbody>
    <body name="link0">
      <geom type="cylinder" fromto="0 0 0.012 0 0 0.06" size="0.082"/>
      <geom type="ellipsoid" pos="0 0 0.06" size="0.082 0.082 0.07"/>
      <geom type="box" pos="-0.07 0 0.04" size="0.07 0.058 0.028"/>
      <geom type="cylinder" fromto="0 0 0.06 0 0 0.14" size="0.058"/>
      <geom class="trim" fromto="0 0 0 0 0 0.012" size="0.09"/>
      <geom class="trim" type="box" pos="-0.07 0 0.006" size="0.076 0.064 0.006"/>
      <geom class="trim" fromto="0 0 0.138 0 0 0.146" size="0.059"/>
      <body name="link1" pos="0 0 0.333">
        <joint name="joint1" range="-2.8973 2.8973" actuatorfrcrange="-87 87"/>
        <geom fromto="0 0 -0.18 0 0 -0.12" size="0.057" mass="2"/>
        <geom fromto="0 0 -0.12 0 -0.06 0" size="0.057" mass="2"/>
        <geom fromto="0 -0.06 0 0 -0.01 0" size="0.059" mass="1"/>
        <geom class="trim" fromto="0 -0.004 0 0 0.004 0" size="0.061"/>
        <body name="link2" quat="1 -1 0 0">
          <joint name="joint2" range="-1.7628 1.7628" actuatorfrcrange="-87 87"/>
          <geom fromto="0 0 0.01 0 0 0.06" size="0.059" mass="0.3"/>
          <geom fromto="0 0 0.06 0 -0.12 0" size="0.057" mass="0.2"/>
          <geom fromto="0 -0.12 0 0 -0.19 0" size="0.057" mass="0.2"/>
          <geom class="trim" fromto="0 -0.19 0 0 -0.198 0" size="0.058"/>
          <body name="link3" pos="0 -0.316 0" quat="1 1 0 0">
            <joint name="joint3" range="-2.8973 2.8973" actuatorfrcrange="-87 87"/>
            <geom fromto="0 0 -0.12 0 0 -0.08" size="0.056" mass="1"/>
            <geom fromto="0 0 -0.08 0.0825 0.052 0" size="0.053" mass="1.2"/>
            <geom fromto="0.0825 0.052 0 0.0825 0.01 0" size="0.055" mass="1"/>
            <geom class="trim" fromto="0.0825 -0.004 0 0.0825 0.004 0" size="0.057"/>
            <body name="link4" pos="0.0825 0 0" quat="1 1 0 0">
              <joint name="joint4" range="-3.0718 -0.0698" actuatorfrcrange="-87 87"/>
              <geom fromto="0 0 0.01 0 0 0.052" size="0.055" mass="1.2"/>
              <geom fromto="0 0 0.052 -0.0825 0.085 0" size="0.053" mass="1.4"/>
              <geom fromto="-0.0825 0.085 0 -0.0825 0.12 0" size="0.054" mass="1"/>
              <geom class="trim" fromto="-0.0825 0.12 0 -0.0825 0.128 0" size="0.0555"/>
              <body name="link5" pos="-0.0825 0.384 0" quat="1 -1 0 0">
                <joint name="joint5" range="-2.8973 2.8973" actuatorfrcrange="-12 12"/>
                <geom fromto="0 0 -0.255 0 0 -0.225" size="0.053" mass="0.5"/>
                <geom fromto="0 0.012 -0.225 0 0.068 -0.12" size="0.036" mass="0.2"/>
                <geom fromto="0 0.068 -0.12 0 0.075 0" size="0.034" mass="0.2"/>
                <geom fromto="0 0.068 0 0 0.035 0" size="0.046" mass="0.3"/>
                <geom class="trim" fromto="0 0.022 0 0 0.03 0" size="0.0475"/>
                <body name="link6" quat="1 1 0 0">
                  <joint name="joint6" range="-0.0175 3.7525" actuatorfrcrange="-12 12"/>
                  <geom fromto="0 0 -0.02 0 0 0.005" size="0.046" mass="0.7"/>
                  <geom fromto="0 0 0 0.088 0.015 0" size="0.041" mass="0.4"/>
                  <geom fromto="0.088 0.035 0 0.088 -0.045 0" size="0.044" mass="0.6"/>
                  <body name="link7" pos="0.088 0 0" quat="1 1 0 0">
                    <joint name="joint7" range="-2.8973 2.8973" actuatorfrcrange="-12 12"/>
                    <geom type="cylinder" fromto="0 0 0.054 0 0 0.097" size="0.044" mass="0.7"/>
                    <geom class="trim" fromto="0 0 0.046 0 0 0.054" size="0.045"/>
                    <geom class="trim" fromto="0 0 0.097 0 0 0.107" size="0.0315" rgba="0.6 0.62 0.65 1"/>
                    <site name="attachment_site" pos="0 0 0.107" euler="0 0 -0.7853981634" group="4"/>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <keyframe>
    <key name="home" qpos="0 -0.2 0 -2.2 0 2 0.7854"/>
  </keyframe>
</mujoco>
